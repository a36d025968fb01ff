"""A source with all its choices made, and how many images it gives each class."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raybench.data.pack import Images, Pack
from raybench.seeds import derive
from raybench.sources.folder import Pool
from raybench.sources.generating import Snapshot
from raybench.sources.source import Recipe
from raybench.unit import Unit, Worker

Made = Snapshot | Pool
"""Where images come from that are judged against the real ones."""
Fitted = Recipe | Made
EXAMPLES_PER_CLASS = 10


@dataclass(frozen=True)
class Supply:
    source: Fitted
    counts: tuple[int, ...]

    def draw(self, real: Images, seed: int, worker: Worker) -> Images:
        labels = np.repeat(np.arange(len(self.counts)), self.counts)
        if isinstance(self.source, Made):
            return Images(self.source.sample(labels, seed, worker.store, worker.device), labels)
        wanted = [(label, count) for label, count in enumerate(self.counts) if count]
        drawn = [self.source.draw(real.of(label), count, derive(seed, label)) for label, count in wanted]
        return Images(np.concatenate(drawn), labels)


@dataclass(frozen=True)
class Examples(Unit):
    """A few of a source's images, for the report."""

    stage = "examples"
    supply: Supply
    real: Pack

    def run(self, worker: Worker) -> None:
        drawn = self.supply.draw(self.real.open(worker.store), derive("examples"), worker)
        worker.store.write(self.key, {}, arrays={"pixels": drawn.pixels, "labels": drawn.labels})
