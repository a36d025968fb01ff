"""Training a generator and choosing its snapshot, or scoring a folder in the same way."""

from __future__ import annotations

import asyncio
from statistics import fmean

from raybench.engine.progress import Probe, ProgressItem
from raybench.engine.runner import together
from raybench.pipeline.stages.context import Context
from raybench.pipeline.stages.findings import Choice
from raybench.quality.tasks import RealFeatures, SnapshotScore
from raybench.sources.added import GeneratedSource
from raybench.sources.folder import FolderSource
from raybench.sources.snapshots import GeneratorTraining, Snapshot
from raybench.sources.source import Generator
from raybench.storage.store import Json
from raybench.study.schema import SourceVariant


class Scoring:
    """FID and KID on the classes that a source will be asked for, whichever others it learns."""

    def __init__(self, context: Context, use: SourceVariant) -> None:
        self.runner, self.quality, self.title = context.runner, context.study.quality, context.study.title(use)
        train = context.materials[use.variant].train
        self.real = tuple(RealFeatures(self.quality.features, train, label) for label in context.labels(use))
        self.probe = Probe(self.real[0], train.counts[self.real[0].label])
        items = [self._expect("real images", train.counts[each.label]) for each in self.real]
        self.features = asyncio.create_task(together(map(self.runner.result, self.real, items)))

    def expect(self, name: str) -> ProgressItem:
        return self._expect(name, self.quality.samples * len(self.real))

    async def score(self, made: GeneratedSource, item: ProgressItem) -> Json:
        await self.features
        return await self.runner.result(SnapshotScore(made, self.real, self.quality.samples), item)

    def _expect(self, name: str, images: int) -> ProgressItem:
        return self.runner.progress.expect(f"Score {self.title}", f"{self.title}, {name}", images, probe=self.probe)


async def score_folder(context: Context, use: SourceVariant, pool: FolderSource) -> Choice:
    scoring = Scoring(context, use)
    return Choice(pool, scores={pool: await scoring.score(pool, scoring.expect("its images"))})


async def pick_snapshot(context: Context, use: SourceVariant, generator: Generator) -> Choice:
    """With `patience`, it trains in segments, each ending where the best snapshot so far would be final."""
    runner, title, scoring = context.runner, context.study.title(use), Scoring(context, use)
    labels = tuple(context.classes.index(label) for label in generator.classes or ())
    train = context.materials[use.variant].train
    snapshots = GeneratorTraining.plan(generator, train, labels).snapshots
    probe = GeneratorTraining.plan(generator.model_copy(update={"kimg": 1e6, "snapshots": 1}), train, labels)
    rest = runner.progress.expect(f"Train {title}", title, generator.kimg, Probe(probe, 1e6), lane="generator")
    items = {snapshot: scoring.expect(f"at {snapshot.kimg:g} kimg") for snapshot in snapshots}
    scores: dict[GeneratedSource, Json] = {}

    async def score(snapshot: Snapshot, training: asyncio.Task[Json]) -> Json:
        await runner.stored(snapshot.key, training)
        facts = await scoring.score(snapshot, items.pop(snapshot))
        return facts | {"seconds": (runner.store.find(snapshot.key) or {}).get("seconds")}

    best, done, patience = 0, 0, generator.patience or len(snapshots)
    while done < (end := min(best + patience + 1, len(snapshots))):
        segment = snapshots[done:end]
        part = runner.progress.split(rest, segment[-1].kimg - (snapshots[done - 1].kimg if done else 0))
        training = asyncio.create_task(runner.result(GeneratorTraining(snapshots[:end], end < len(snapshots)), part))
        scored = asyncio.create_task(together(score(snapshot, training) for snapshot in segment))
        await together([training, scored])
        scores.update(zip(segment, scored.result(), strict=True))
        best, done = min(range(end), key=lambda n: fmean(scores[snapshots[n]]["fid"])), end
    runner.progress.forget([rest, *items.values()])
    return Choice(snapshots[best], scores=scores, workers=training.result()["workers"])
