"""Distances between two sets of features, each [image, feature]."""

from __future__ import annotations

import numpy as np
from scipy import linalg

BLOCK = 2048


def frechet(a: np.ndarray, b: np.ndarray) -> float:
    """The squared Fréchet distance between Gaussians fitted to `a` and `b` (Heusel et al. 2017).

    With covariances written as AᵀA and BᵀB, the trace of their product's root is the sum of the singular
    values of ABᵀ. That takes one symmetric eigenvalue problem, no larger than the smaller set, and it holds
    when there are fewer images than features.
    """
    a, b = sorted((a.astype(np.float64), b.astype(np.float64)), key=len)
    shift = np.sum((a.mean(0) - b.mean(0)) ** 2)
    a, b = _covariance_factor(a), _covariance_factor(b)
    cross = a @ b.T
    squares = linalg.eigvalsh(cross @ cross.T, overwrite_a=True, check_finite=False, driver="ev")
    squares = squares[squares > squares[-1] * np.finfo(float).eps]  # roots would magnify rounding errors
    return max(0.0, float(shift + np.vdot(a, a) + np.vdot(b, b) - 2 * np.sqrt(squares).sum()))


def _covariance_factor(features: np.ndarray) -> np.ndarray:
    """F with FᵀF equal to the covariance, and no more rows than there are images or features."""
    centred = (features - features.mean(0)) / np.sqrt(len(features) - 1)
    if len(centred) <= centred.shape[1]:
        return np.asarray(centred)
    # Cholesky with pivoting, since dead features make the covariance singular.
    upper, pivots, rank, _ = linalg.lapack.dpstrf(centred.T @ centred)
    return np.asarray(np.triu(upper[: max(rank, 1)])[:, np.argsort(pivots)])


def kernel(a: np.ndarray, b: np.ndarray) -> float:
    """KID: the unbiased squared MMD under a cubic kernel (Bińkowski et al. 2018), over all pairs."""
    a, b = a.astype(np.float64), b.astype(np.float64)

    def cubic(products: np.ndarray) -> float:
        base = products / a.shape[1] + 1
        return float(np.sum(base * base * base))

    def total(x: np.ndarray, y: np.ndarray) -> float:
        return sum(cubic(x[start : start + BLOCK] @ y.T) for start in range(0, len(x), BLOCK))

    def within(x: np.ndarray) -> float:
        return (total(x, x) - cubic(np.sum(x * x, axis=1))) / (len(x) * (len(x) - 1))

    return within(a) + within(b) - 2 * total(a, b) / (len(a) * len(b))
