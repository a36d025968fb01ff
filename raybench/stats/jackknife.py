"""A score with its two kinds of chance: in training, and in the choice of test patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scores:
    """Readers, in the sense of a multi-reader study, are the folds, or without folds the seeds."""

    values: np.ndarray  # [readers]
    deviations: np.ndarray  # [readers, groups]
    """Jackknife values, centred and scaled so that the dot product of two rows is those readers' covariance."""

    def __sub__(self, other: "Scores") -> "Scores":
        return Scores(self.values - other.values, self.deviations - other.deviations)

    @property
    def mean(self) -> float:
        return float(self.values.mean()) if len(self.values) else np.nan

    @staticmethod
    def of(folds: Sequence[np.ndarray], groups: Sequence[np.ndarray]) -> "Scores":
        """Each fold is [seeds, 1 + its groups]: a run's score, then that without each group. `groups` numbers them.

        A fold in which the score is undefined is left out. A group without which its fold's score is undefined adds no
        deviation: the spread between folds holds its part.
        """
        if len(folds) == 1:
            return Scores(folds[0][:, 0], _deviations(folds[0][:, 1:]))
        means = [fold.mean(0) for fold in folds]
        values = np.array([mean[0] for mean in means])
        every = np.unique(np.concatenate(groups))
        deviations = np.zeros((len(folds), len(every)))
        for row, mean, own in zip(deviations, means, groups, strict=True):
            row[np.searchsorted(every, own)] = _deviations(np.where(np.isnan(mean[1:]), mean[0], mean[1:]))
        return Scores(values[~np.isnan(values)], deviations[~np.isnan(values)])


def _deviations(left_out: np.ndarray) -> np.ndarray:
    groups = left_out.shape[-1]
    return np.asarray((left_out - left_out.mean(-1, keepdims=True)) * np.sqrt((groups - 1) / groups))
