"""The units of work that score a generator's snapshots against its training images."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raybench.data.pack import Pack
from raybench.errors import DivergedError
from raybench.quality.settings import Features
from raybench.seeds import derive
from raybench.sources.generating import Snapshot
from raybench.unit import Unit, Worker


@dataclass(frozen=True)
class RealFeatures(Unit):
    """The features of one class's training images, computed once for all snapshots and generators."""

    stage = "features"
    features: Features
    images: Pack
    label: int

    def run(self, worker: Worker) -> None:
        from raybench.quality.features import FeatureNetwork

        pixels = self.images.open(worker.store).of(self.label)
        worker.store.write(self.key, {}, {"features": FeatureNetwork(self.features).extract(pixels, worker.device)})


@dataclass(frozen=True)
class SnapshotScore(Unit):
    """FID and KID for each class in `real`. All snapshots get the same latents, so luck favours none."""

    stage = "score"
    snapshot: Snapshot
    real: tuple[RealFeatures, ...]
    samples: int

    def run(self, worker: Worker) -> None:
        from raybench.quality.distances import frechet, kernel
        from raybench.quality.features import FeatureNetwork

        network = FeatureNetwork(self.real[0].features)
        fid, kid = [], []
        for done, real in enumerate(self.real):
            worker.report(self, done / len(self.real))
            labels, seed = np.full(self.samples, real.label), derive("score", real.label)
            made = network.extract(self.snapshot.sample(labels, seed, worker.store, worker.device), worker.device)
            if not np.isfinite(made).all():
                raise DivergedError("the features of generated images are not numbers")
            features = worker.store.array(real.key, "features")
            fid.append(frechet(features, made))
            kid.append(kernel(features, made))
        worker.store.write(self.key, {"fid": fid, "kid": kid})
