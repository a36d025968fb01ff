"""Significance tests between two scenarios or two trained models, and the correction for making many."""

import gc
from dataclasses import dataclass, replace
from math import inf, nan, sqrt

import numpy as np
from scipy import special

from raybench.stats.jackknife import Scores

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
    shared_variance: float = nan
    """The part of the variance that more seeds cannot shrink, because all are tested on the same patients."""


def obuchowski_rockette(scores: Scores) -> Finding:
    """The multi-reader multi-case test that the mean is zero, with Hillis's degrees of freedom.

    Folds that share no patient have no covariance, which leaves Student's t-test over the folds.
    """
    readers = len(scores.values)
    if readers < 2 or not np.isfinite(scores.deviations).all():
        return Finding(scores.mean)
    covariance = scores.deviations @ scores.deviations.T
    between = _variance(scores.values.var(ddof=1) / readers)
    shared = _variance((covariance.sum() - covariance.trace()) / readers / (readers - 1))
    df = (readers - 1) * (1 + shared / between) ** 2 if between else inf
    return replace(_t_test(scores.mean, between + shared, df), shared_variance=shared)


def patient_jackknife(scores: Scores) -> Finding:
    """The z-test that the mean is zero, by its jackknife variance over patients. It takes the runs as given."""
    variance = np.square(scores.deviations.mean(0)).sum() if len(scores.values) else 0
    return _t_test(scores.mean, _variance(variance), inf)


def both_tests(scores: Scores) -> Finding:
    """The larger p-value and the wider interval of the two tests: readers that agree by luck fool the first alone."""
    first, second = obuchowski_rockette(scores), patient_jackknife(scores)
    if np.isnan(first.p_value) or np.isnan(second.p_value):
        return first
    return Finding(
        first.difference,
        min(first.ci_low, second.ci_low),
        max(first.ci_high, second.ci_high),
        p_value=max(first.p_value, second.p_value),
        shared_variance=first.shared_variance,
    )


def _variance(estimate: float) -> float:
    return float(estimate) if estimate > ROUNDING else 0.0


def _t_test(mean: float, variance: float, df: float) -> Finding:
    """With infinite degrees of freedom it is the z-test."""
    if variance == 0:
        return Finding(mean)
    t = mean / sqrt(variance)
    half_width = float(special.stdtrit(df, 1 - ALPHA / 2)) * sqrt(variance)
    return Finding(mean, mean - half_width, mean + half_width, t, df, 2 * float(special.stdtr(df, -abs(t))))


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
    from statsmodels.stats import contingency_tables  # slow to import, and most commands test nothing

    table = np.bincount(2 * right_a + right_b, minlength=4).reshape(2, 2)
    test = contingency_tables.mcnemar(table, exact=True)
    return Finding((table[1, 0] - table[0, 1]) / len(right_a), statistic=test.statistic, p_value=test.pvalue)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A test that gave none stays NaN, and still counts towards the family."""
    from statsmodels.stats import multitest

    if not len(p_values):
        return p_values
    gc.freeze()  # or the full garbage collection in each call takes a thousand times as long as the rest
    try:
        adjusted = multitest.multipletests(np.nan_to_num(p_values, nan=1), method="holm")[1]
    finally:
        gc.unfreeze()
    return np.where(np.isnan(p_values), nan, adjusted)
