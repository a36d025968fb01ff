"""A source with all its choices made, and how many images it gives each class."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raybench.seeds import derive
from raybench.sources.folder import FolderSource
from raybench.sources.snapshots import Snapshot
from raybench.sources.source import Recipe
from raybench.storage.pack import Images, Pack
from raybench.storage.task import Task, TaskContext

GeneratedSource = Snapshot | FolderSource
"""Where images come from that are judged against the real ones."""
FittedSource = Recipe | GeneratedSource
EXAMPLES_PER_CLASS = 10


@dataclass(frozen=True)
class AddedImages:
    source: FittedSource
    counts: tuple[int, ...]

    def draw(self, real: Images, seed: int, worker: TaskContext) -> Images:
        labels = np.repeat(np.arange(len(self.counts)), self.counts)
        if isinstance(self.source, GeneratedSource):
            return Images(self.source.sample(labels, seed, worker.store, worker.device), labels)
        wanted = [(label, count) for label, count in enumerate(self.counts) if count]
        drawn = [self.source.draw(real.of(label), count, derive(seed, label)) for label, count in wanted]
        return Images(np.concatenate(drawn), labels)


@dataclass(frozen=True)
class Examples(Task):
    """A few of a source's images, for the report."""

    stage = "examples"
    supply: AddedImages
    real: Pack

    def run(self, worker: TaskContext) -> None:
        drawn = self.supply.draw(self.real.open(worker.store), derive("examples"), worker)
        worker.store.write(self.key, {}, arrays={"pixels": drawn.pixels, "labels": drawn.labels})
