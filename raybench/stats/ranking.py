"""One class against the rest, at every threshold on its probability: AUC, average precision and the curves."""

from dataclasses import dataclass

import numpy as np


def ratio(numerator: np.ndarray, denominator: np.ndarray, undefined: float = np.nan) -> np.ndarray:
    quotient = np.full(numerator.shape, undefined, float)
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient


@dataclass(frozen=True)
class Ranking:
    """Methods that take each image's group return the value for all images, then without each group in turn."""

    thresholds: np.ndarray  # [ranks]: the distinct scores, highest first
    rank: np.ndarray  # [images]
    is_positive: np.ndarray  # [images]
    positives: np.ndarray  # [ranks]
    negatives: np.ndarray  # [ranks]

    @staticmethod
    def of(scores: np.ndarray, is_positive: np.ndarray) -> "Ranking":
        negated, rank = np.unique(-scores, return_inverse=True)
        negatives, positives = np.bincount(2 * rank + is_positive, minlength=2 * len(negated)).reshape(-1, 2).T
        return Ranking(-negated, rank, is_positive, positives, negatives)

    def auc(self, groups: np.ndarray | None) -> np.ndarray:
        """The fraction of positive-negative pairs that the positive wins, a tie counting half."""
        positives, negatives = self.positives.sum(), self.negatives.sum()
        wins = negatives - self.negatives.cumsum() + self.negatives / 2
        total = np.array([(wins * self.positives).sum()])
        whole = ratio(total, np.array([positives * negatives]))
        if groups is None:
            return whole

        losses = self.positives.cumsum() - self.positives / 2
        pairs = np.bincount(groups, np.where(self.is_positive, wins[self.rank], losses[self.rank]))
        own_positives = np.bincount(groups, self.is_positive)
        own_negatives = np.bincount(groups) - own_positives
        # A pair within one group was counted from both its ends.
        pairs -= self._wins_within(groups, own_positives * own_negatives > 0)
        return np.concatenate([whole, ratio(total - pairs, (positives - own_positives) * (negatives - own_negatives))])

    def _wins_within(self, groups: np.ndarray, mixed: np.ndarray) -> np.ndarray:
        """Keys that sort by group and then by rank find the pairs of all `mixed` groups at once."""
        keys, ranks = groups * len(self.thresholds) + self.rank, len(self.thresholds)
        positives = keys[self.is_positive & mixed[groups]]
        negatives = np.sort(keys[~self.is_positive & mixed[groups]])
        ahead = (np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")) / 2
        group = positives // ranks
        return np.bincount(group, np.searchsorted(negatives, (group + 1) * ranks) - ahead, len(mixed))

    def average_precision(self, groups: np.ndarray | None) -> np.ndarray:
        """The area under the precision-recall curve. Leaving a group out is done to first order."""
        positives, predicted = self.positives.sum(), (self.positives + self.negatives).cumsum()
        precision = self.positives.cumsum() / predicted
        total = np.array([(precision * self.positives).sum()])
        whole = ratio(total, np.array([positives if self.negatives.any() else 0]))
        if groups is None:
            return whole

        # An image counts in the precision at every positive that is ranked with it or below it.
        weight = self.positives / predicted
        gained, lost = ((weight * change)[::-1].cumsum()[::-1] for change in (1 - precision, precision))
        influence = np.where(self.is_positive, (precision - whole + gained)[self.rank], -lost[self.rank])
        left = positives - np.bincount(groups, self.is_positive)
        return np.concatenate([whole, whole - ratio(np.bincount(groups, influence), left)])

    def youden_threshold(self) -> float:
        """The threshold with the greatest sensitivity + specificity, halfway to the next lower score."""
        positives, negatives = self.positives.sum(), self.negatives.sum()
        if not (positives and negatives):
            return np.nan
        best = (self.positives.cumsum() * negatives - self.negatives.cumsum() * positives).argmax()
        return float(self.thresholds[best : best + 2].mean())
