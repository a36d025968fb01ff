"""On 2,048 features: the Fréchet distance beside pytorch-fid, density and coverage beside prdc."""

from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from prdc import compute_prdc
from pytorch_fid import fid_score
from scipy import linalg

from benchmarks.measure import Row, seconds
from raybench.quality.distances import coverage, density, neighbourhoods
from raybench.quality.distances import frechet as ours


def reference(a: np.ndarray, b: np.ndarray) -> float:
    """pytorch-fid's distance, from features. It passes `sqrtm` an argument that SciPy has dropped."""

    def sqrtm(matrix: np.ndarray, disp: bool = True) -> object:
        return linalg.sqrtm(matrix) if disp else (linalg.sqrtm(matrix), None)

    with patch.object(fid_score, "linalg", SimpleNamespace(sqrtm=sqrtm)):
        return float(fid_score.calculate_frechet_distance(a.mean(0), np.cov(a.T), b.mean(0), np.cov(b.T)))


def frechet(folder: Path) -> Iterator[Row]:
    """From features to their distance, covariances included."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(2048, 2048)) / 45
    for counts in ((1000, 2000), (3000, 2000), (3000, 3000)):
        sets = [np.maximum(0, rng.normal(size=(count, 2048)) @ mixing) for count in counts]
        mine = min(seconds(partial(ours, *sets)) for _ in range(3))
        yield Row(
            "Fréchet distance, {:,} against {:,} images".format(*counts), "s", mine, seconds(partial(reference, *sets))
        )
    with redirect_stdout(None):
        baseline = min(seconds(partial(compute_prdc, *sets, 5)) for _ in range(3))
    mine = min(seconds(lambda: (density(inside := neighbourhoods(*sets, 5), 5), coverage(inside))) for _ in range(3))
    yield Row("Density and coverage, {:,} against {:,} images".format(*counts), "s", mine, baseline)
