"""A resolved study on prepared images: all its stages, started at once."""

from __future__ import annotations

import asyncio
from asyncio import create_task
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TypeVar

from raybench.config.settings import Gpu, Tracker
from raybench.data.dataset import PreparedSplits, by_variant
from raybench.data.settings import DataVariant
from raybench.engine.runner import Runner, settled
from raybench.hardware.machine import Hardware
from raybench.pipeline.stages import similarity
from raybench.pipeline.stages.checks import check_experiment
from raybench.pipeline.stages.classifiers import attend, classify
from raybench.pipeline.stages.context import Context
from raybench.pipeline.stages.findings import Choice, Comparisons, Failure, Findings, Tuning
from raybench.pipeline.stages.generators import pick_snapshot, score_folder
from raybench.pipeline.stages.search import search_source, tune
from raybench.sources.added import EXAMPLES_PER_CLASS, AddedImages, Examples
from raybench.sources.folder import Folder, FolderSource
from raybench.sources.source import Generator, Recipe
from raybench.storage.pack import Pack
from raybench.study.schema import SourceVariant, Study

K = TypeVar("K")
T = TypeVar("T")


@dataclass(frozen=True)
class Experiment:
    study: Study
    classes: tuple[str, ...]
    materials: tuple[PreparedSplits, ...]
    """One for each of the study's bases."""
    pools: dict[str, FolderSource]

    @property
    def gpu(self) -> Gpu:
        return self.study.gpu

    @property
    def tracking(self) -> tuple[Tracker, ...]:
        return self.study.tracking

    @property
    def packs(self) -> list[Pack]:
        real = [pack for material in self.materials for pack in material.packs]
        return real + [pool.images for pool in self.pools.values()]

    @property
    def weights(self) -> list[Path]:
        return [each.file for each in (*self.study.models, self.study.quality.features) if each.file]

    def check(self, hardware: Hardware) -> int:
        return check_experiment(self.study, self.materials[0].train, hardware)

    async def run(self, runner: Runner) -> Findings:
        """Each piece waits only for what it needs, and a failure takes only what waits for it."""
        study, materials = self.study, by_variant(self.materials)
        context = Context(study, self.classes, materials, self.pools, runner)
        models = {model.title: model for model in study.models}
        context.choices = {use: create_task(_fit(context, use)) for use in study.uses if study.waiting_for(use)}
        tunings = {(m, s): create_task(tune(context, models[m], s)) for m, s in product(models, study.scenarios)}
        runs = {
            (m, s, seed): create_task(classify(context, models[m], s, seed, tunings[m, s]))
            for (m, s), seed in product(tunings, range(study.seeds))
        }
        maps = {key: create_task(attend(context, models[key[0]], *key[1:], run)) for key, run in runs.items()}
        examples = {
            use: create_task(_examples(context, use, tunings[study.search_model.title, scenarios[0]]))
            for use, scenarios in study.uses.items()
        }
        judged = [use for use in study.uses if not isinstance(study.sources[use.source], Recipe)]
        compared = {use: create_task(similarity.of_source(context, use)) for use in judged}
        real: dict[DataVariant | None, asyncio.Task[Comparisons]] = {}
        if study.quality.similarity:
            variants = dict.fromkeys([study.variants[0], *(use.variant for use in judged)])
            real = {variant: create_task(similarity.of_classes(context, variant)) for variant in variants}
            real[None] = create_task(similarity.class_distances(context))

        trained, lost = await settled(runs)
        failures = [Failure(error, model, scenario) for (model, scenario, _), error in lost.items()]
        return Findings(
            choices=await _kept(context.choices, failures),
            tunings=await _kept(tunings, failures),
            trained=list(trained.values()),
            attention=await _kept(maps, failures),
            examples=await _kept(examples, failures),
            of_sources=await _kept(compared, failures),
            of_classes=list((await _kept(real, failures)).values()),
            failures=failures,
        )


async def _kept(work: Mapping[K, asyncio.Task[T]], failures: list[Failure]) -> dict[K, T]:
    """The results of the work that succeeded. The errors of the rest join `failures`, if they are new."""
    results, errors = await settled(work)
    for error in errors.values():
        if all(error is not failure.error for failure in failures):
            failures.append(Failure(error))
    return results


async def _fit(context: Context, use: SourceVariant) -> Choice:
    """Make a source's choices, on training and validation images alone."""
    match source := context.study.sources[use.source]:
        case Generator():
            return await pick_snapshot(context, use, source)
        case Folder():
            return await score_folder(context, use, context.pools[use.source])
        case Recipe():
            return await search_source(context, use, source) if source.searched else Choice(source)


async def _examples(context: Context, use: SourceVariant, tuning: Awaitable[Tuning]) -> Examples:
    asked = context.labels(use)
    counts = tuple(EXAMPLES_PER_CLASS * (label in asked) for label in range(len(context.classes)))
    item = context.runner.progress.expect("Pictures", context.study.title(use), 0)
    task = Examples(AddedImages((await tuning).sources[use.source], counts), context.materials[use.variant].train)
    await context.runner.result(task, item)
    return task
