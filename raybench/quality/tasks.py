"""The tasks that compare generated images, and other classes, with the training images."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations
from statistics import fmean

import numpy as np

from raybench.errors import DivergedError
from raybench.quality.settings import Features
from raybench.seeds import derive
from raybench.sources.added import EXAMPLES_PER_CLASS
from raybench.sources.source import Sampler
from raybench.storage.pack import Images, Pack
from raybench.storage.store import Json, Store
from raybench.storage.task import Cost, Done, Task, TaskContext

CHUNK = 128
PROBE_IMAGES = 100


@dataclass(frozen=True)
class RealFeatures(Task[Done]):
    """The features of one class's real images, computed once for all snapshots and generators."""

    stage = "features"
    features: Features
    images: Pack
    label: int

    def inputs(self) -> Json:
        return {"features": self.features, "images": self.images, "label": self.label}

    def cost(self) -> Cost:
        return Cost(self.images.counts[self.label], ("features",))

    def run(self, context: TaskContext) -> None:
        from raybench.quality.features import feature_network

        pixels, network = self.images.open(context.store).of(self.label), feature_network(self.features)
        features = []
        for start in range(0, len(pixels), CHUNK):
            context.report(self, start / len(pixels))
            features.append(network.extract(pixels[start : start + CHUNK], context.device))
        self.save(context, Done(), {"features": np.concatenate(features)})

    def of_generated(self, source: Sampler, count: int, context: TaskContext) -> np.ndarray:
        """The same features of a source's images of the class."""
        from raybench.quality.features import feature_network

        pixels = class_samples(source, self.label, count, self.images.open(context.store), context)
        features = feature_network(self.features).extract(pixels, context.device)
        if not np.isfinite(features).all():
            raise DivergedError("the features of generated images are not numbers")
        return features


@dataclass(frozen=True)
class FeatureDistances:
    fid: list[float]
    kid: list[float]


@dataclass(frozen=True)
class SnapshotScore(Task[FeatureDistances]):
    """FID and KID for each class in `real`. All snapshots get the same latents, so luck favours none."""

    stage = "score"
    source: Sampler
    real: tuple[RealFeatures, ...]
    samples: int

    def inputs(self) -> Json:
        return {"snapshot": self.source, "real": self.real, "samples": self.samples}

    def placeholder(self) -> FeatureDistances:
        """Each snapshot seems better than the last, so that a dry run does not stop early."""
        return FeatureDistances([-self.source.kimg] * len(self.real), [0] * len(self.real))

    def cost(self) -> Cost:
        return Cost(self.samples * len(self.real), ("features",))

    def probe(self) -> RealFeatures:
        return self.real[0]

    def parameters(self) -> dict[str, str | float]:
        return self.source.parameters()

    def scores(self, store: Store) -> list[dict[str, float]]:
        found = self.result(store)
        return [{"fid": fmean(found.fid), "kid": fmean(found.kid)}] if found else []

    def run(self, context: TaskContext) -> None:
        from raybench.quality.distances import frechet, kernel

        found = FeatureDistances([], [])
        for done, real in enumerate(self.real):
            context.report(self, done / len(self.real))
            generated = real.of_generated(self.source, self.samples, context)
            features = context.store.array(real.key, "features")
            found.fid.append(frechet(features, generated))
            found.kid.append(kernel(features, generated))
        self.save(context, found)


@dataclass(frozen=True)
class Distances(Task[FeatureDistances]):
    """FID and KID for each pair of real classes, on at most so many images of each."""

    stage = "distances"
    priority = 0
    real: tuple[RealFeatures, ...]
    max_images: int | None

    def inputs(self) -> Json:
        return {"real": self.real, "most": self.max_images}

    def placeholder(self) -> FeatureDistances:
        return FeatureDistances([], [])

    def run(self, context: TaskContext) -> None:
        from raybench.quality.distances import frechet, kernel

        features = [subset(context.store.array(each.key, "features"), self.max_images) for each in self.real]
        pairs = list(combinations(features, 2))
        self.save(context, FeatureDistances([frechet(*pair) for pair in pairs], [kernel(*pair) for pair in pairs]))


@dataclass(frozen=True)
class Histograms:
    """Each measure's `bin_low`, `bin_high` and `count`."""

    rmse: dict[str, list[float]] = field(default_factory=dict)
    sre: dict[str, list[float]] = field(default_factory=dict)
    ssim: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Similarity(Task[Histograms]):
    """Over all pairs of a real class's images and `other`: itself, another class, or a source's images of it."""

    stage = "similarity"
    priority = 0
    real: Pack
    label: int
    other: int | Sampler
    images: int

    def inputs(self) -> Json:
        return {"real": self.real, "label": self.label, "other": self.other, "images": self.images}

    def cost(self) -> Cost:
        own = min(self.images, self.real.counts[self.label])
        if not isinstance(self.other, int):
            return Cost(own * self.images, ("similarity",), "after")
        others = own // 2 if self.other == self.label else min(self.images, self.real.counts[self.other])
        return Cost(own * others, ("similarity",))

    def probe(self) -> Similarity:
        largest, second = np.argsort(self.real.counts)[:-3:-1].tolist()
        return Similarity(self.real, largest, second, PROBE_IMAGES)

    def run(self, context: TaskContext) -> None:
        from raybench.quality.similarity import histograms

        real = self.real.open(context.store)
        if isinstance(self.other, int):
            others = None if self.other == self.label else subset(real.of(self.other), self.images)
        else:
            others = class_samples(self.other, self.label, self.images, real, context)
        self.save(context, Histograms(**histograms(subset(real.of(self.label), self.images), others, context.device)))


@dataclass(frozen=True)
class CopyCounts:
    samples: list[int] = field(default_factory=list)
    copies: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Copies(Task[CopyCounts]):
    """How many generated images of each class copy a training image. It stores a few beside their nearest one."""

    stage = "copies"
    priority = 0
    source: Sampler
    real: Pack
    labels: tuple[int, ...]
    samples: int

    def inputs(self) -> Json:
        return {"made": self.source, "real": self.real, "labels": self.labels, "samples": self.samples}

    def run(self, context: TaskContext) -> None:
        from raybench.quality.copies import nearest

        real = self.real.open(context.store)
        generated = [class_samples(self.source, label, self.samples, real, context) for label in self.labels]
        ends = np.cumsum([len(images) for images in generated])[:-1]
        neighbours, copied = (np.split(each, ends) for each in nearest(np.concatenate(generated), real.pixels))
        arrays: dict[str, np.ndarray] = {}
        for label, images, indices, flags in zip(self.labels, generated, neighbours, copied, strict=True):
            shown = np.argsort(~flags, kind="stable")[:EXAMPLES_PER_CLASS]  # copies first
            arrays |= {f"made-{label}": images[shown], f"real-{label}": real.pixels[indices[shown]]}
        self.save(context, CopyCounts(list(map(len, generated)), [int(flags.sum()) for flags in copied]), arrays)


def class_samples(source: Sampler, label: int, count: int, real: Images, context: TaskContext) -> np.ndarray:
    return source.sample(np.full(source.available(label, count), label), derive("score", label), real, context)


def subset(rows: np.ndarray, count: int | None) -> np.ndarray:
    """At most `count` of them, the same ones every time."""
    return rows if count is None else rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:count])]
