"""Filling in what a study leaves to its data, and refusing one that cannot work on them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import psutil
from pydantic import ValidationError

from raybench.data.dataset import Dataset, PreparedSplits, by_variant
from raybench.data.settings import DataVariant
from raybench.errors import InputError, suggest
from raybench.sources.source import Generator, Recipe
from raybench.storage.pack import Pack
from raybench.study.amounts import additions
from raybench.study.files import explain
from raybench.study.schema import Scenario, SourceVariant, Study

SIMILARITY_IMAGES = 300


def resolve(study: Study, dataset: Dataset) -> Study:
    """`study` with every default filled in that depends on the data or on other settings."""
    materials = by_variant(dataset.splits)
    if study.positive is not None:
        _require_class("positive", study.positive, dataset)
    scenarios, firsts = {}, dict[DataVariant, str]()
    for name, scenario in study.scenarios.items():
        variant = study.variant(scenario)
        _check_amounts(name, scenario, materials[variant].train)
        first = firsts.setdefault(variant, name)
        against = (() if name == first else (first,)) if scenario.against is None else scenario.against
        scenarios[name] = scenario.model_copy(update={"against": against, "view": variant.view})
    sources, judged = dict(study.sources), False
    for name, source in study.used_sources.items():
        if isinstance(source, Recipe):
            continue
        judged, asked = True, _classes_judged(name, study, dataset, materials)
        if isinstance(source, Generator):
            sources[name] = _fitted(name, source, asked, study, dataset)
    similarity = SIMILARITY_IMAGES * judged if study.quality.similarity is None else study.quality.similarity
    filled = {
        "data": study.data.model_copy(update={"colour": dataset.splits[0].train.channels == 3}),
        "quality": study.quality.model_copy(update={"similarity": similarity}),
    }
    return study.model_copy(update=filled | {"sources": sources, "scenarios": scenarios})


def classes_asked(use: SourceVariant, study: Study, materials: Mapping[DataVariant, PreparedSplits]) -> list[int]:
    """The classes to which some scenario adds images from a source."""
    amounts = [study.scenarios[name].add[use.source] for name in study.uses[use]]
    counts = np.array([additions(amount, materials[use.variant].train.counts) for amount in amounts])
    return [int(label) for label in np.flatnonzero(counts.any(axis=0))]


def _check_amounts(name: str, scenario: Scenario, train: Pack) -> None:
    for source, amount in scenario.add.items():
        if not any(additions(amount, train.counts)):
            raise InputError(
                f"scenarios.{name}: '{source}: {amount}' would add no images, as the training classes "
                f"have {', '.join(map(str, train.counts))}; try 'balance 2x'"
            )
    if (total := scenario.added(train.counts)) * train.size**2 * train.channels > psutil.virtual_memory().total / 2:
        raise InputError(f"scenarios.{name}: {total:,} added images do not fit in memory")


def _classes_judged(
    name: str, study: Study, dataset: Dataset, materials: Mapping[DataVariant, PreparedSplits]
) -> list[str]:
    asked = {label for use in study.uses if use.source == name for label in classes_asked(use, study, materials)}
    for label in sorted(asked):
        if dataset.splits[0].train.counts[label] < 2:
            raise InputError(
                f"sources.{name}: class '{dataset.classes[label]}' has one training image, and FID needs two; "
                "leave out the class with data.exclude, or the scenarios that use this source"
            )
    return [dataset.classes[label] for label in sorted(asked)]


def _fitted(name: str, generator: Generator, asked: list[str], study: Study, dataset: Dataset) -> Generator:
    learnt = dataset.classes if generator.classes == "all" else generator.classes or asked
    for label in learnt:
        _require_class(f"sources.{name}.classes", label, dataset)
    if lacking := [label for label in asked if label not in learnt]:
        raise InputError(f"sources.{name}.classes leaves out '{lacking[0]}', which a scenario asks it for")
    try:
        fitted = generator.fitted(study.data.size)
    except ValidationError as error:
        raise InputError(f"sources.{name}: {explain(error)}") from None
    return fitted.model_copy(update={"classes": tuple(label for label in dataset.classes if label in learnt)})


def _require_class(key: str, label: str, dataset: Dataset) -> None:
    if label not in dataset.classes:
        raise InputError(f"{key}: there is no class '{label}'; {suggest(label, dataset.classes)}")
