"""Distances between two sets of features, each [image, feature]."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

SUBSET = 2048
"""KID divides a set with twice as many images into subsets of at least this size."""
ROWS = 128
"""So many rows of the kernel matrix are held at once, which keeps them in the cache."""


def frechet(a: np.ndarray, b: np.ndarray) -> float:
    """The squared Fréchet distance between Gaussians fitted to `a` and `b` (Heusel et al. 2017).

    With one covariance written as FᵀF and the other as C, the trace of their product's root is the sum of the
    roots of the eigenvalues of FCFᵀ. That is a symmetric problem, no larger than the smaller set, and it holds
    when there are fewer images than features.
    """
    (mean_a, a), (mean_b, b) = (_centred(features) for features in sorted((a, b), key=len))
    squares = linalg.eigvalsh(_sandwich(a, b), lower=False, overwrite_a=True, check_finite=False, driver="ev")
    squares = squares[squares > squares[-1] * np.finfo(float).eps]  # roots would magnify rounding errors
    traces = np.vdot(a, a) + np.vdot(b, b) - 2 * np.sqrt(squares).sum()
    return max(0.0, float(np.sum((mean_a - mean_b) ** 2) + traces))


def _centred(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and X such that XᵀX is the covariance."""
    centred = features - (mean := features.mean(0, dtype=np.float64))
    centred /= np.sqrt(len(features) - 1)
    return mean, centred


def _sandwich(a: np.ndarray, b: np.ndarray) -> Any:
    """The upper triangle of FCFᵀ, where FᵀF = aᵀa and C = bᵀb. Everything goes through SciPy's BLAS, in its order."""
    if len(a) < a.shape[1] * 0.75:
        return blas.dsyrk(1, blas.dgemm(1, a.T, b.T, trans_a=True))
    # Cholesky with pivoting, since dead features make a covariance singular.
    factor, pivots, rank, _ = lapack.dpstrf(blas.dsyrk(1, a.T), overwrite_a=True)
    factor[rank:] = 0
    return lapack.dsygst(blas.dsyrk(1, b.take(pivots - 1, axis=1).T), factor, itype=2, overwrite_a=True)[0]


def kernel(a: np.ndarray, b: np.ndarray) -> float:
    """KID: the unbiased squared MMD under a cubic kernel (Bińkowski et al. 2018).

    It is taken over all pairs of small sets. Large sets are divided at random, and only pairs within a subset count, so
    that every image is used and time grows linearly.
    """
    rng = np.random.default_rng(0)

    def subsets(features: np.ndarray, count: int) -> Iterator[np.ndarray]:
        for rows in np.array_split(rng.permutation(len(features)), max(1, count // SUBSET)):
            yield features[np.sort(rows)].astype(np.float64)

    def cubic(products: np.ndarray) -> float:
        base = products / a.shape[1] + 1
        return float(np.vdot(base * base, base))

    def total(x: np.ndarray, y: np.ndarray) -> float:
        return sum(cubic(x[start : start + ROWS] @ y.T) for start in range(0, len(x), ROWS))

    def within(features: np.ndarray) -> float:
        parts = subsets(features, len(features))
        return fmean((total(x, x) - cubic(np.vecdot(x, x))) / (len(x) * (len(x) - 1)) for x in parts)

    fewer = min(len(a), len(b))
    across = fmean(total(x, y) / (len(x) * len(y)) for x, y in zip(subsets(a, fewer), subsets(b, fewer), strict=True))
    return within(a) + within(b) - 2 * across


def neighbourhoods(real: np.ndarray, others: np.ndarray, k: int) -> np.ndarray:
    """[other, real]: whether an image is nearer to a real one than that one's kth nearest real neighbour is."""
    mean = real.mean(0, dtype=np.float64)
    real, others = real - mean, others - mean
    norms = np.vecdot(real, real)

    def squared_distances(x: np.ndarray) -> np.ndarray:
        return np.asarray(np.vecdot(x, x)[:, None] + norms - 2 * x @ real.T)

    radii = np.partition(squared_distances(real), k)[:, k]  # each is its own nearest
    return np.asarray(squared_distances(others) < radii)


def density(inside: np.ndarray, k: int) -> float:
    """Fidelity (Naeem et al. 2020): the `neighbourhoods` that an image lies in, over the k expected of a real one."""
    return float(inside.sum(1).mean() / k)


def coverage(inside: np.ndarray) -> float:
    """Diversity (the same paper): the fraction of the `neighbourhoods` that hold an image."""
    return float(inside.any(0).mean())
