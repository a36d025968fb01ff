"""Significance tests between two scenarios or two trained models, and the correction for making many."""

from dataclasses import dataclass
from math import inf, nan, sqrt

import numpy as np
from scipy import special

ALPHA = 0.05

ROUNDING = 1e-16
"""A variance below this is floating-point error, which would otherwise pass for great precision."""


@dataclass(frozen=True)
class Finding:
    """A test's result. What the test does not give, or could not compute, is NaN."""

    difference: float = nan
    ci_low: float = nan
    ci_high: float = nan
    statistic: float = nan
    df: float = nan
    p_value: float = nan
    seed_variance: float = nan
    """The part of the difference's variance that more seeds would shrink."""
    image_variance: float = nan
    """The part that all seeds share, because they are tested on the same images."""


def obuchowski_rockette(differences: np.ndarray, left_out: np.ndarray) -> Finding:
    """The multi-reader multi-case test with Hillis's degrees of freedom, with seeds as readers.

    `differences` [seeds] is a's metric minus b's, and `left_out` [seeds, groups] its jackknife values.
    """
    seeds, groups = left_out.shape
    mean = float(differences.mean())
    if seeds < 2 or not np.isfinite(left_out).all():
        return Finding(mean)

    centred = left_out - left_out.mean(1, keepdims=True)
    covariance = centred @ centred.T * (groups - 1) / groups
    of_seeds, of_images = (
        float(part) if part > ROUNDING else 0.0
        for part in (differences.var(ddof=1) / seeds, covariance[np.triu_indices(seeds, 1)].mean())
    )
    variance = of_seeds + of_images
    if variance == 0:
        return Finding(mean, seed_variance=0, image_variance=0)

    df = (seeds - 1) * (variance / of_seeds) ** 2 if of_seeds else inf  # Student's t is then the normal
    t = mean / sqrt(variance)
    reach = float(special.stdtrit(df, 1 - ALPHA / 2)) * sqrt(variance)
    p_value = 2 * float(special.stdtr(df, -abs(t)))
    return Finding(mean, mean - reach, mean + reach, t, df, p_value, of_seeds, of_images)


def stuart_maxwell(predicted_a: np.ndarray, predicted_b: np.ndarray, classes: int) -> Finding:
    """Whether two models predict each class equally often. The labels play no part."""
    table = np.bincount(predicted_a * classes + predicted_b, minlength=classes**2).reshape(classes, classes)
    shift = table.sum(1) - table.sum(0)
    swaps = table + table.T
    # Classes that never swap images lower the rank, so the covariance is inverted only where it has any.
    spreads, directions = np.linalg.eigh(np.diag(swaps.sum(1)) - swaps)
    kept = spreads > 1e-12 * spreads.max()
    statistic, df = float(((shift @ directions[:, kept]) ** 2 / spreads[kept]).sum()), int(kept.sum())
    return Finding(statistic=statistic, df=df, p_value=float(special.chdtrc(df, statistic)) if df else 1)


def mcnemar(right_a: np.ndarray, right_b: np.ndarray) -> Finding:
    """The exact test of whether two models are right equally often."""
    only_a, only_b = int((right_a & ~right_b).sum()), int((right_b & ~right_a).sum())
    fewer = min(only_a, only_b)
    p_value = min(1, 2 * float(special.bdtr(fewer, only_a + only_b, 0.5)))
    return Finding((only_a - only_b) / len(right_a), statistic=fewer, p_value=p_value)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A test that gave none stays NaN, and still counts towards the family."""
    order = np.argsort(p_values)  # NaN sorts last
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
