"""The samples of a generator that is slow to sample: made once, searched for copies, and shared."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raybench.seeds import derive
from raybench.sources.snapshots import GeneratorTraining, Snapshot
from raybench.storage.pack import Images
from raybench.storage.store import Json, Store
from raybench.storage.task import INFERENCE, Cost, Task, TaskContext

MAX_COPIED = 0.9
"""A generator is given up if more than this fraction of its samples copy real images."""


@dataclass(frozen=True)
class StoredSamples:
    """The `Sampler` of a snapshot's stored samples. Whatever the seed, it gives each class's first ones.

    The blocks that hold them must be in the store.
    """

    snapshot: Snapshot
    with_copies: bool = False
    """Whether those that copy a training image are given too."""

    @property
    def block_size(self) -> int:
        """It grows with the training set, which each block's search for copies goes through."""
        return min(max(sum(self.snapshot.images.counts) // 20, 50), 1000)

    @property
    def kimg(self) -> float:
        return self.snapshot.kimg

    def keyed(self) -> Json:
        return {"first": self.block(0, 0), "with_copies": self.with_copies}

    def parameters(self) -> dict[str, float]:
        return self.snapshot.parameters()

    def available(self, label: int, count: int) -> int:
        return count

    def block(self, label: int, index: int) -> SampleBlock:
        return SampleBlock(self.snapshot, label, index, self.block_size)

    def sample(self, labels: np.ndarray, seed: int, real: Images, context: TaskContext) -> np.ndarray:
        wanted = zip(*np.unique(labels, return_counts=True), strict=True)
        return np.concatenate([self._first(int(label), int(n), context.store) for label, n in wanted])

    def _first(self, label: int, wanted: int, store: Store) -> np.ndarray:
        parts: list[np.ndarray] = []
        while sum(map(len, parts)) < wanted:
            key = self.block(label, len(parts)).key
            pixels = store.array(key, "pixels")
            parts.append(pixels if self.with_copies else pixels[~store.array(key, "copied")])
        return np.concatenate(parts)[:wanted]


@dataclass(frozen=True)
class BlockResult:
    copies: int = 0


@dataclass(frozen=True)
class SampleBlock(Task[BlockResult]):
    """So many images of one class from a snapshot, each marked if it copies a training image."""

    stage = "samples"
    snapshot: Snapshot
    label: int
    index: int
    size: int

    def inputs(self) -> Json:
        return {"snapshot": self.snapshot, "label": self.label, "index": self.index, "size": self.size}

    def cost(self) -> Cost:
        """At the pace of the generator's training, as no snapshot can be timed before that."""
        return Cost(self.size * self.snapshot.generator.passes * INFERENCE, self.probe().cost().pace, "after")

    def probe(self) -> GeneratorTraining:
        return GeneratorTraining((self.snapshot,)).probe()

    def run(self, context: TaskContext) -> None:
        from raybench.quality.copies import nearest

        real = self.snapshot.images.open(context.store)
        self.snapshot.speed_up(context)
        seed = derive("samples", self.snapshot.generator.seed, self.label, self.index)  # equal for rival snapshots
        pixels = self.snapshot.sample(np.full(self.size, self.label), seed, real, context)
        _, copied = nearest(pixels, real.pixels)
        self.save(context, BlockResult(int(copied.sum())), {"pixels": pixels, "copied": copied})
