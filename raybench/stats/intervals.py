"""95 % intervals for one scenario's own score, where `significance` has those for a difference."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy import special

from raybench.stats.significance import ALPHA, ROUNDING, obuchowski_rockette


class Estimate(NamedTuple):
    mean: float
    ci_low: float = nan
    ci_high: float = nan

    def within(self, low: float, high: float) -> "Estimate":
        """Cut off where the score cannot be."""
        return Estimate(*np.clip(self, low, high).tolist())


def over_seeds(values: np.ndarray) -> Estimate:
    """Student's interval. It says how training varies, and takes the test images as given."""
    mean, seeds = float(values.mean()), len(values)
    if seeds < 2:
        return Estimate(mean)
    reach = float(special.stdtrit(seeds - 1, 1 - ALPHA / 2) * values.std(ddof=1)) / sqrt(seeds)
    return Estimate(mean, mean - reach, mean + reach)


def over_seeds_and_images(values: np.ndarray, left_out: np.ndarray) -> Estimate:
    """Obuchowski and Rockette's interval for `values` [seeds] with their jackknife values [seeds, groups].

    One seed leaves the jackknife's own interval, which is about that one trained model.
    """
    if len(values) > 1:
        finding = obuchowski_rockette(values, left_out)
        return Estimate(finding.difference, finding.ci_low, finding.ci_high)
    value, variance = float(values[0]), float(left_out.var()) * (left_out.size - 1)
    reach = float(special.ndtri(1 - ALPHA / 2)) * sqrt(variance) if variance > ROUNDING else nan
    return Estimate(value, value - reach, value + reach)
