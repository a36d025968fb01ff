"""Filling in what a study leaves to its data, and refusing one that cannot work on them."""

from __future__ import annotations

import psutil
from pydantic import ValidationError

from raybench.data.dataset import Dataset, by_variant
from raybench.errors import InputError, suggest
from raybench.sources.source import Source
from raybench.storage.pack import Pack
from raybench.study.amounts import additions
from raybench.study.design import Design
from raybench.study.files import explain
from raybench.study.schema import Scenario, Study

SIMILARITY_IMAGES = 300


def resolve(study: Study, dataset: Dataset) -> Study:
    """`study` with every default filled in that depends on the data or on other settings."""
    design, splits = Design(study), by_variant(dataset.splits)
    if study.positive is not None and study.positive not in dataset.classes:
        raise InputError(f"positive: there is no class '{study.positive}'; {suggest(study.positive, dataset.classes)}")
    for name, data in dict.fromkeys((run.scenario, design.data(run)) for run in design.runs):
        _check_amounts(name, study.scenarios[name], splits[data].train, dataset.classes)
    scenarios, firsts = {}, dict[tuple[str, float], str]()
    for name, scenario in study.scenarios.items():
        view = scenario.view or study.data.view
        first = firsts.setdefault((view, scenario.fraction), name)
        against = (() if name == first else (first,)) if scenario.against is None else scenario.against
        scenarios[name] = scenario.model_copy(update={"against": against, "view": view})
    sources = {name: _resolved(name, design, dataset) for name in study.used_sources}
    similarity = study.quality.similarity
    if similarity is None:
        similarity = SIMILARITY_IMAGES if any(source.generated for source in sources.values()) else 0
    filled = {
        "data": study.data.model_copy(update={"colour": dataset.splits[0].train.channels == 3}),
        "quality": study.quality.model_copy(update={"similarity": similarity}),
    }
    return study.model_copy(update=filled | {"sources": study.sources | sources, "scenarios": scenarios})


def _check_amounts(name: str, scenario: Scenario, train: Pack, classes: tuple[str, ...]) -> None:
    for source, grid in scenario.add.items():
        for amount in grid:
            counts = additions(amount, train.counts)
            if not any(counts):
                raise InputError(
                    f"scenarios.{name}: '{source}: {amount}' would add no images, as the training classes "
                    f"have {', '.join(map(str, train.counts))}; try 'balance 2x'"
                )
            if not scenario.real and 0 in counts:
                raise InputError(
                    f"scenarios.{name}: with `real: false`, '{source}: {amount}' leaves class "
                    f"'{classes[counts.index(0)]}' without images; try '1x' or a count"
                )
    if (total := scenario.added(train.counts)) * train.size**2 * train.channels > psutil.virtual_memory().total / 2:
        raise InputError(f"scenarios.{name}: {total:,} added images do not fit in memory")


def _resolved(name: str, design: Design, dataset: Dataset) -> Source:
    source, splits, asked = design.study.sources[name], by_variant(dataset.splits), set[int]()
    for variant in (variant for variant in design.source_variants if variant.source == name):
        for label in design.labels_asked(variant, splits):
            asked.add(label)
            if source.generated and splits[variant.data].train.counts[label] < 2:
                raise InputError(
                    f"sources.{name}: class '{dataset.classes[label]}' has one training image, and FID needs two; "
                    "leave out the class in data.classes, or the scenarios that use this source"
                )
    try:
        return source.resolved(design.study.data.size, dataset.classes, [dataset.classes[n] for n in sorted(asked)])
    except ValidationError as error:
        raise InputError(f"sources.{name}: {explain(error)}") from None
    except InputError as error:
        raise InputError(f"sources.{name}.{error}") from None
