"""A resolved study on prepared images: all its stages, started at once."""

from __future__ import annotations

import asyncio
from asyncio import create_task
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from raybench.config.plugins import Plugin
from raybench.config.settings import Gpu, Tracker
from raybench.data.dataset import PreparedSplits, by_variant
from raybench.engine.runner import Runner, settled
from raybench.hardware.machine import Hardware
from raybench.pipeline.stages.checks import check_experiment
from raybench.pipeline.stages.classifiers import map_saliency, train_and_test
from raybench.pipeline.stages.context import Context
from raybench.pipeline.stages.findings import Choice, Failure, Findings, Tuning
from raybench.pipeline.stages.generators import pick_snapshot, score_folder
from raybench.pipeline.stages.samples import stock
from raybench.pipeline.stages.search import search_source, search_training
from raybench.pipeline.stages.similarity import class_distances, class_similarity, compare_source
from raybench.sources.added import EXAMPLES_PER_CLASS, AddedImages, Examples
from raybench.sources.folder import FolderSource
from raybench.sources.source import Recipe
from raybench.sources.trained import TrainedSource
from raybench.storage.pack import Pack
from raybench.study.design import Design, RunId, SourceVariant
from raybench.study.schema import Study

K = TypeVar("K")
T = TypeVar("T")


@dataclass(frozen=True)
class Experiment:
    study: Study
    """In its portable form."""
    classes: tuple[str, ...]
    splits: tuple[PreparedSplits, ...]
    """One for each of the study's data variants."""
    folders: dict[str, FolderSource]
    estimate_first: bool = False

    @property
    def gpu(self) -> Gpu:
        return self.study.gpu

    @property
    def tracking(self) -> tuple[Tracker, ...]:
        return self.study.tracking

    @property
    def plugins(self) -> tuple[Plugin, ...]:
        return self.study.plugins

    @property
    def packs(self) -> list[Pack]:
        return [pack for each in self.splits for pack in each.packs] + [each.images for each in self.folders.values()]

    @property
    def weights(self) -> list[Path]:
        return [each.file for each in (*self.study.models, self.study.quality.features) if each.file]

    def check(self, hardware: Hardware) -> int:
        return check_experiment(self.study, self.splits[0].train, hardware)

    async def run(self, runner: Runner) -> Findings:
        """Each piece waits only for what it needs, and a failure takes only what waits for it."""
        study, design = self.study, Design(self.study)
        context = Context(design, self.classes, by_variant(self.splits), runner)
        variants = design.source_variants
        context.choices = {
            each: create_task(self._choose(context, each)) for each in variants if design.waiting_for(each)
        }
        tunings = {
            run: create_task(search_training(context, run))
            for run in dict.fromkeys(map(design.first_seed, design.runs))
        }
        runs = {run: create_task(train_and_test(context, run, tunings[design.first_seed(run)])) for run in design.runs}
        saliency = {run: create_task(map_saliency(context, run, runs)) for run in runs}
        examples = {each: create_task(_examples(context, each, tunings)) for each in variants if not each.repeat}
        generated = [each for each in variants if study.sources[each.source].generated]
        compared = {each: create_task(compare_source(context, each)) for each in generated}
        real = (
            [design.data_variants[0], *(each.data for each in generated if not each.repeat)]
            if study.quality.similarity
            else []
        )
        similarity = {data: create_task(class_similarity(context, data)) for data in dict.fromkeys(real)}
        distances = {data: create_task(class_distances(context, data)) for data in real[:1]}

        trained, lost = await settled(runs)
        failures = [Failure(error, run.model, run.scenario) for run, error in lost.items()]
        return Findings(
            choices=await _kept(context.choices, failures),
            tunings=await _kept(tunings, failures),
            trained=trained,
            saliency=await _kept(saliency, failures),
            examples=await _kept(examples, failures),
            source_comparisons=await _kept(compared, failures),
            class_similarity=await _kept(similarity, failures),
            class_distances=await _kept(distances, failures),
            failures=failures,
        )

    async def _choose(self, context: Context, variant: SourceVariant) -> Choice:
        """Make a source's choices, on training and validation images alone."""
        match source := self.study.sources[variant.source]:
            case TrainedSource():
                return await pick_snapshot(context, variant, source)
            case Recipe():
                return await search_source(context, variant, source) if source.searched else Choice(source)
        return await score_folder(context, variant, self.folders[variant.source])


async def _kept(work: Mapping[K, asyncio.Task[T]], failures: list[Failure]) -> dict[K, T]:
    """The results of the work that succeeded. The errors of the rest join `failures`, if they are new."""
    results, errors = await settled(work)
    for error in errors.values():
        if all(error is not failure.error for failure in failures):
            failures.append(Failure(error))
    return results


async def _examples(context: Context, variant: SourceVariant, tunings: Mapping[RunId, Awaitable[Tuning]]) -> Examples:
    design, asked = context.design, context.labels(variant)
    run = design.source_variants[variant][0]._replace(model=context.study.search_model.title)
    sampler = (await context.samplers(run, await tunings[run]))[variant.source]
    counts = tuple(EXAMPLES_PER_CLASS if label in asked else 0 for label in range(len(context.classes)))
    await stock(context.runner, sampler, enumerate(counts), design.title(variant))
    task = Examples(AddedImages(sampler, counts), context.splits[variant.data].train)
    await context.runner.result(task, "Pictures", design.title(variant))
    return task
