"""The tasks of work that compare generated images, and other classes, with the training images."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from raybench.errors import DivergedError
from raybench.quality.settings import Features
from raybench.seeds import derive
from raybench.sources.added import EXAMPLES_PER_CLASS, GeneratedSource
from raybench.sources.folder import FolderSource
from raybench.storage.pack import Pack
from raybench.storage.task import Task, TaskContext

CHUNK = 128


@dataclass(frozen=True)
class RealFeatures(Task):
    """The features of one class's training images, computed once for all snapshots and generators."""

    stage = "features"
    features: Features
    images: Pack
    label: int

    def run(self, worker: TaskContext) -> None:
        from raybench.quality.features import FeatureNetwork

        pixels, network = self.images.open(worker.store).of(self.label), FeatureNetwork(self.features)
        features = []
        for start in range(0, len(pixels), CHUNK):
            worker.report(self, start / len(pixels))
            features.append(network.extract(pixels[start : start + CHUNK], worker.device))
        worker.store.write(self.key, {}, {"features": np.concatenate(features)})


@dataclass(frozen=True)
class SnapshotScore(Task):
    """FID and KID for each class in `real`. All snapshots get the same latents, so luck favours none."""

    stage = "score"
    snapshot: GeneratedSource
    real: tuple[RealFeatures, ...]
    samples: int

    def run(self, worker: TaskContext) -> None:
        from raybench.quality.distances import frechet, kernel
        from raybench.quality.features import FeatureNetwork

        network = FeatureNetwork(self.real[0].features)
        fid, kid = [], []
        for done, real in enumerate(self.real):
            worker.report(self, done / len(self.real))
            made = network.extract(_sample(self.snapshot, real.label, self.samples, worker), worker.device)
            if not np.isfinite(made).all():
                raise DivergedError("the features of generated images are not numbers")
            features = worker.store.array(real.key, "features")
            fid.append(frechet(features, made))
            kid.append(kernel(features, made))
        worker.store.write(self.key, {"fid": fid, "kid": kid})


@dataclass(frozen=True)
class Distances(Task):
    """FID and KID for each pair of real classes, on at most so many images of each."""

    stage = "distances"
    priority = 0
    real: tuple[RealFeatures, ...]
    most: int | None

    def run(self, worker: TaskContext) -> None:
        from raybench.quality.distances import frechet, kernel

        features = [_some(worker.store.array(each.key, "features"), self.most) for each in self.real]
        pairs = list(combinations(features, 2))
        worker.store.write(
            self.key, {"fid": [frechet(*pair) for pair in pairs], "kid": [kernel(*pair) for pair in pairs]}
        )


@dataclass(frozen=True)
class Similarity(Task):
    """Histograms over all pairs of a real class's images and `other`: itself, another class, or made images of it."""

    stage = "similarity"
    priority = 0
    real: Pack
    label: int
    other: int | GeneratedSource
    images: int

    @property
    def pairs(self) -> int:
        own = min(self.images, self.real.counts[self.label])
        if self.other == self.label:
            return own * (own - 1) // 2
        return own * (min(self.images, self.real.counts[self.other]) if isinstance(self.other, int) else self.images)

    def run(self, worker: TaskContext) -> None:
        from raybench.quality.similarity import histograms

        real = self.real.open(worker.store)
        if isinstance(self.other, int):
            others = None if self.other == self.label else _some(real.of(self.other), self.images)
        else:
            others = _sample(self.other, self.label, self.images, worker)
        worker.store.write(self.key, histograms(_some(real.of(self.label), self.images), others, worker.device))


@dataclass(frozen=True)
class Copies(Task):
    """How many made images of each class copy a training image. It stores a few beside their nearest, copies first."""

    stage = "copies"
    priority = 0
    made: GeneratedSource
    real: Pack
    labels: tuple[int, ...]
    samples: int

    def run(self, worker: TaskContext) -> None:
        from raybench.quality.copies import nearest

        real = self.real.open(worker.store).pixels
        made = [_sample(self.made, label, self.samples, worker) for label in self.labels]
        ends = np.cumsum([len(images) for images in made])[:-1]
        neighbours, copied = (np.split(each, ends) for each in nearest(np.concatenate(made), real))
        arrays: dict[str, np.ndarray] = {}
        for label, images, places, flags in zip(self.labels, made, neighbours, copied, strict=True):
            shown = np.argsort(~flags, kind="stable")[:EXAMPLES_PER_CLASS]
            arrays |= {f"made-{label}": images[shown], f"real-{label}": real[places[shown]]}
        facts = {"samples": [len(images) for images in made], "copies": [int(flags.sum()) for flags in copied]}
        worker.store.write(self.key, facts, arrays)


def _sample(made: GeneratedSource, label: int, count: int, worker: TaskContext) -> np.ndarray:
    """A folder gives no more than it has."""
    count = min(count, made.images.counts[label]) if isinstance(made, FolderSource) else count
    return made.sample(np.full(count, label), derive("score", label), worker.store, worker.device)


def _some(rows: np.ndarray, most: int | None) -> np.ndarray:
    return rows if most is None else rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:most])]
