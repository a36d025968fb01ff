"""A source's fidelity and diversity, beside what real images that it has never seen achieve."""

from __future__ import annotations

from dataclasses import dataclass
from math import nan
from statistics import fmean

import numpy as np

from raybench.quality.tasks import RealFeatures, subset
from raybench.sources.source import Sampler
from raybench.storage.store import Json
from raybench.storage.task import Cost, Task, TaskContext

NEIGHBOURS = 5
MAX_REAL = 4000
"""Training images per class. Finding their neighbours takes quadratic time."""
MAX_SETS = 10


@dataclass(frozen=True)
class Measures:
    """Of some images, against the training images of their class."""

    fid: float = nan
    kid: float = nan
    density: float = nan
    coverage: float = nan


@dataclass(frozen=True)
class FidelityResult:
    images: int = 0
    """The size of the sets whose FID and coverage were taken."""
    generated: Measures = Measures()
    held_out: Measures = Measures()


@dataclass(frozen=True)
class Fidelity(Task[FidelityResult]):
    """For one class."""

    stage = "fidelity"
    priority = 0
    source: Sampler
    real: RealFeatures
    held_out: RealFeatures
    samples: int

    def inputs(self) -> Json:
        return {"source": self.source, "real": self.real, "held_out": self.held_out, "samples": self.samples}

    def cost(self) -> Cost:
        return Cost(self.samples, ("features",), "after")

    def probe(self) -> RealFeatures:
        return self.real

    def run(self, context: TaskContext) -> None:
        real, held_out = (context.store.array(each.key, "features") for each in (self.real, self.held_out))
        self.save(context, compare(real, self.real.of_generated(self.source, self.samples, context), held_out))


def compare(real: np.ndarray, generated: np.ndarray, held_out: np.ndarray) -> FidelityResult:
    """From features. FID and coverage depend on the number of images, so both sides have sets of the same size."""
    from raybench.quality.distances import coverage, density, frechet, kernel, neighbourhoods

    real, size = subset(real, MAX_REAL), min(len(generated), len(held_out))
    k = min(NEIGHBOURS, len(real) - 1)

    def measures(features: np.ndarray) -> Measures:
        inside = neighbourhoods(real, features, k)
        shuffled = np.random.default_rng(0).permutation(len(features))
        sets = shuffled[: len(features) // size * size].reshape(-1, size)[:MAX_SETS]
        return Measures(
            fid=fmean(frechet(real, features[rows]) for rows in sets),
            kid=kernel(real, features),
            density=density(inside, k),
            coverage=fmean(coverage(inside[rows]) for rows in sets),
        )

    return FidelityResult(size, measures(generated), measures(held_out))
