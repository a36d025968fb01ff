"""95 % intervals for one scenario's own score, where `significance` has those for a difference."""

from math import nan
from typing import NamedTuple

import numpy as np

from raybench.stats.jackknife import Scores
from raybench.stats.significance import both_tests, patient_jackknife


class Estimate(NamedTuple):
    mean: float
    ci_low: float = nan
    ci_high: float = nan


def estimate(scores: Scores, low: float = 0, high: float = 1) -> Estimate:
    """The interval of the verdicts' two tests, cut off where the score cannot be.

    One run leaves the jackknife's own interval, which is about that one trained model.
    """
    finding = both_tests(scores) if len(scores.values) > 1 else patient_jackknife(scores)
    return Estimate(*np.clip([finding.difference, finding.ci_low, finding.ci_high], low, high).tolist())


def over_runs(values: np.ndarray, low: float = 0, high: float = 1) -> Estimate:
    """Student's interval. It says how training varies, and takes the test images as given."""
    return estimate(Scores(values, np.zeros((len(values), 1))), low, high)
