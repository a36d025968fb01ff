"""Fitting a study to its data, and refusing one that cannot work on them."""

from __future__ import annotations

import numpy as np
import psutil
from pydantic import ValidationError

from raybench.data.prepare import Dataset
from raybench.errors import InputError, suggest
from raybench.sources.source import Generator
from raybench.study.amounts import additions
from raybench.study.files import explain
from raybench.study.schema import Scenario, Study
from raybench.study.space import Space


def resolve(study: Study, dataset: Dataset) -> Study:
    """`study` with every default filled in that depends on the data or on other settings."""
    if study.positive is not None:
        _require_class("positive", study.positive, dataset)
    first = next(iter(study.scenarios))
    scenarios = {}
    for name, scenario in study.scenarios.items():
        _check_amounts(name, scenario, dataset)
        default = () if name == first else (first,)
        against = default if scenario.against is None else scenario.against
        scenarios[name] = scenario.model_copy(update={"against": against})
    sources = dict(study.sources)
    for name in study.used_sources:
        if isinstance(generator := sources[name].points[0], Generator):
            classes = _classes_learnt(name, generator, study, dataset)
            try:
                fitted = generator.fitted(study.data.size)
            except ValidationError as error:
                raise InputError(f"sources.{name}: {explain(error)}") from None
            sources[name] = Space((fitted.model_copy(update={"classes": classes}),))
    data = study.data.model_copy(update={"colour": dataset.train.channels == 3})
    return study.model_copy(update={"data": data, "sources": sources, "scenarios": scenarios})


def classes_asked(source: str, study: Study, dataset: Dataset) -> list[int]:
    """The classes to which some scenario adds images from `source`."""
    amounts = [scenario.add[source] for scenario in study.scenarios.values() if source in scenario.add]
    counts = np.array([additions(amount, dataset.train.counts) for amount in amounts])
    return [int(label) for label in np.flatnonzero(counts.any(axis=0))]


def _check_amounts(name: str, scenario: Scenario, dataset: Dataset) -> None:
    train, total = dataset.train, scenario.added(dataset.train.counts)
    for source, amount in scenario.add.items():
        if not any(additions(amount, train.counts)):
            raise InputError(
                f"scenarios.{name}: '{source}: {amount}' would add no images, as the training classes "
                f"have {', '.join(map(str, train.counts))}; try 'balance 2x'"
            )
    if total * train.size**2 * train.channels > psutil.virtual_memory().total / 2:
        raise InputError(f"scenarios.{name}: {total:,} added images do not fit in memory")


def _classes_learnt(name: str, generator: Generator, study: Study, dataset: Dataset) -> tuple[str, ...]:
    asked = [dataset.classes[label] for label in classes_asked(name, study, dataset)]
    learnt = dataset.classes if generator.classes == "all" else generator.classes or asked
    for label in learnt:
        _require_class(f"sources.{name}.classes", label, dataset)
        if dataset.train.counts[dataset.classes.index(label)] < 2:
            raise InputError(f"sources.{name}: class '{label}' has one training image, and FID needs two")
    if lacking := [label for label in asked if label not in learnt]:
        raise InputError(f"sources.{name}.classes leaves out '{lacking[0]}', which a scenario asks it for")
    return tuple(label for label in dataset.classes if label in learnt)


def _require_class(key: str, label: str, dataset: Dataset) -> None:
    if label not in dataset.classes:
        raise InputError(f"{key}: there is no class '{label}'; {suggest(label, dataset.classes)}")
