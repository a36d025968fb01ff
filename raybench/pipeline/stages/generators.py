"""Training a generator and choosing its snapshot, or scoring a folder in the same way."""

from __future__ import annotations

import asyncio
from math import inf, nan
from statistics import fmean

from raybench.engine.runner import together
from raybench.pipeline.stages.context import Context
from raybench.pipeline.stages.findings import Candidate, Choice
from raybench.pipeline.stages.samples import Memorised, stock
from raybench.quality.samples import StoredSamples
from raybench.quality.tasks import FeatureDistances, RealFeatures, SnapshotScore
from raybench.seeds import derive
from raybench.sources.folder import FolderSource
from raybench.sources.snapshots import GeneratorTraining, Snapshot, SnapshotResult
from raybench.sources.source import Sampler
from raybench.sources.trained import TrainedSource
from raybench.study.design import SourceVariant

MAX_COPIED_TO_SCORE = 0.5
"""A snapshot that copies more often is not scored: FID against the training images would reward it."""


class Scoring:
    """FID and KID on the classes that a source will be asked for, whichever others it learns."""

    def __init__(self, context: Context, variant: SourceVariant) -> None:
        self.runner, self.quality = context.runner, context.study.quality
        self.stage, train = f"Score {context.design.title(variant)}", context.splits[variant.data].train
        self.real = tuple(RealFeatures(self.quality.features, train, label) for label in context.labels(variant))
        name = f"{context.design.name(variant)}, real images"
        self.features = asyncio.create_task(together(self.runner.result(each, self.stage, name) for each in self.real))

    async def score(self, sampler: Sampler, name: str) -> FeatureDistances:
        await self.features
        return await self.runner.result(SnapshotScore(sampler, self.real, self.quality.samples), self.stage, name)


async def score_folder(context: Context, variant: SourceVariant, folder: FolderSource) -> Choice:
    distances = await Scoring(context, variant).score(folder, f"{context.design.name(variant)}, its images")
    return Choice(folder, candidates=[Candidate(folder, distances)])


async def pick_snapshot(context: Context, variant: SourceVariant, generator: TrainedSource) -> Choice:
    """Early stopping on FID: train `patience` snapshots past the best one, and go on only if one is better."""
    runner, scoring = context.runner, Scoring(context, variant)
    title, name = context.design.title(variant), context.design.name(variant)
    if variant.repeat:
        generator = generator.model_copy(update={"seed": derive(generator.seed, variant.repeat)})
    labels = tuple(context.classes.index(label) for label in generator.classes or ())
    snapshots = GeneratorTraining.plan(generator, context.splits[variant.data].train, labels).snapshots
    names = {snapshot.steps: f"{name}, at {snapshot.kimg:g} kimg" for snapshot in snapshots}
    scored_counts = [(label, context.study.quality.samples) for label in context.labels(variant)]
    memorised: dict[int, Memorised] = {}

    async def score(snapshot: Snapshot, training: asyncio.Task[SnapshotResult]) -> Candidate:
        await runner.stored(snapshot.key, training)
        sampler = StoredSamples(snapshot) if generator.passes > 1 else snapshot
        try:
            copied = await stock(runner, sampler, scored_counts, title, names[snapshot.steps], MAX_COPIED_TO_SCORE)
            distances = await scoring.score(sampler, names[snapshot.steps])
        except Memorised as error:
            memorised[snapshot.steps], unscored = error, [nan] * len(scored_counts)
            copied, distances = error.copied, FeatureDistances(unscored, unscored)
        stored = GeneratorTraining((snapshot,)).result(runner.store) or SnapshotResult()
        return Candidate(sampler, distances, snapshot.key, stored.seconds, copied)

    candidates: list[Candidate] = []
    best, patience = 0, generator.patience or len(snapshots)
    while (done := len(candidates)) < (end := min(best + patience + 1, len(snapshots))):
        task = GeneratorTraining(snapshots[:end], end < len(snapshots), snapshots[done - 1].kimg if done else 0)
        training = asyncio.create_task(runner.result(task, f"Train {title}", name))
        scored = asyncio.create_task(together(score(snapshot, training) for snapshot in snapshots[done:end]))
        await together([training, scored])
        candidates += scored.result()
        best = min(
            range(end), key=lambda n: inf if snapshots[n].steps in memorised else fmean(candidates[n].distances.fid)
        )
    runner.progress.cancel([name, *names.values()])
    if snapshots[best].steps in memorised:
        raise memorised[snapshots[best].steps]
    return Choice(candidates[best].sampler, candidates=candidates, workers=training.result().workers)
