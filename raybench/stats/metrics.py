"""Classification metrics, each with its leave-one-group-out values in closed form.

Every metric is a ratio of sums over images, so leaving a group out is a subtraction. Arrays of such sums
have a leading axis of cases: all images first, then all but group 0, all but group 1, and so on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Outcome:
    """What one classifier made of one set of images. Classes are numbered from 0."""

    labels: np.ndarray
    predicted: np.ndarray
    classes: int
    probabilities: np.ndarray | None = None  # [images, classes]
    positive: int | None = None


Metric = Callable[[Outcome, np.ndarray | None], np.ndarray]
"""From an outcome, and each image's group where groups are to be left out, to one value per case."""


def score(metric: str, labels: np.ndarray, probabilities: np.ndarray, positive: int | None = None) -> float:
    """The metric of a classifier that predicts the most probable class, or NaN where it is undefined."""
    outcome = Outcome(labels, probabilities.argmax(1), probabilities.shape[1], probabilities, positive)
    return measure(metric, outcome)


def measure(metric: str, outcome: Outcome) -> float:
    return float(METRICS[metric](outcome, None)[0])


def jackknife(metric: str, outcome: Outcome, groups: np.ndarray) -> np.ndarray:
    """The metric with each group left out in turn. Groups are numbered from 0 without gaps."""
    return METRICS[metric](outcome, groups)[1:]


def _accuracy(outcome: Outcome, groups: np.ndarray | None) -> np.ndarray:
    hits, actual, _ = _counts(outcome, groups)
    return _ratio(hits.sum(1), actual.sum(1))


def _balanced_accuracy(outcome: Outcome, groups: np.ndarray | None) -> np.ndarray:
    hits, actual, _ = _counts(outcome, groups)
    return np.asarray(_ratio(hits, actual)[:, np.unique(outcome.labels)].mean(1))


def _precision(outcome: Outcome, groups: np.ndarray | None) -> np.ndarray:
    hits, _, called = _counts(outcome, groups)
    return _average(_ratio(hits, called, undefined=0), outcome)


def _recall(outcome: Outcome, groups: np.ndarray | None) -> np.ndarray:
    hits, actual, _ = _counts(outcome, groups)
    return _average(_ratio(hits, actual), outcome)


def _f1(outcome: Outcome, groups: np.ndarray | None) -> np.ndarray:
    hits, actual, called = _counts(outcome, groups)
    return _average(_ratio(2 * hits, actual + called, undefined=0), outcome)


def _specificity(outcome: Outcome, groups: np.ndarray | None) -> np.ndarray:
    hits, actual, called = _counts(outcome, groups)
    negatives = actual.sum(1, keepdims=True) - actual
    return _average(1 - _ratio(called - hits, negatives), outcome)


def _mcc(outcome: Outcome, groups: np.ndarray | None) -> np.ndarray:
    """Matthews's correlation, in Gorodkin's form for any number of classes."""
    hits, actual, called = _counts(outcome, groups)
    total = actual.sum(1)
    covariance = hits.sum(1) * total - (actual * called).sum(1)
    variances = (total**2 - (actual**2).sum(1)) * (total**2 - (called**2).sum(1))
    return _ratio(covariance, np.sqrt(variances), undefined=0)


def _auc(outcome: Outcome, groups: np.ndarray | None) -> np.ndarray:
    """The area under the ROC curve of each class against the rest."""
    if outcome.probabilities is None:
        raise ValueError("AUC needs probabilities")
    areas = [_area(outcome.probabilities[:, k], outcome.labels == k, groups) for k in _averaged(outcome)]
    return np.asarray(np.mean(areas, axis=0))


METRICS: Mapping[str, Metric] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "precision": _precision,
    "recall": _recall,
    "f1": _f1,
    "specificity": _specificity,
    "mcc": _mcc,
    "auc": _auc,
}


def _counts(outcome: Outcome, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The confusion matrix's diagonal, row sums and column sums, each [cases, classes]."""

    def count(classes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        whole = np.bincount(classes, weights, outcome.classes).astype(float)
        if groups is None:
            return whole[None]
        own = np.bincount(groups * len(whole) + classes, weights, (groups.max() + 1) * len(whole))
        return np.vstack([whole, whole - own.reshape(-1, len(whole))])

    right = outcome.labels == outcome.predicted
    return count(outcome.labels, right), count(outcome.labels), count(outcome.predicted)


def _area(scores: np.ndarray, is_positive: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The share of positive-negative pairs that the positive wins, a tie counting half."""
    order = np.argsort(scores)
    scores, is_positive = scores[order], is_positive[order]
    positives, negatives = scores[is_positive], scores[~is_positive]
    wins = _placements(positives, negatives)
    whole = _ratio(np.array([wins.sum()]), np.array([len(positives) * len(negatives)]))
    if groups is None:
        return whole

    groups, size = groups[order], int(groups.max()) + 1
    of_positives, of_negatives = groups[is_positive], groups[~is_positive]
    losses = len(positives) - _placements(negatives, positives)
    # A pair within one group is counted from both its ends. Keys that sort by group, then by score, find
    # these pairs for all groups at once.
    keys = groups * len(scores) + np.searchsorted(scores, scores)
    rivals = np.sort(keys[~is_positive])
    within = _placements(keys[is_positive], rivals) - np.searchsorted(rivals, of_positives * len(scores))
    lost = np.bincount(of_positives, wins - within, size) + np.bincount(of_negatives, losses, size)
    positives_left = len(positives) - np.bincount(of_positives, minlength=size)
    negatives_left = len(negatives) - np.bincount(of_negatives, minlength=size)
    return np.concatenate([whole, _ratio(wins.sum() - lost, positives_left * negatives_left)])


def _placements(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """How many of `ascending` lie below each value, a tie counting half."""
    return (np.searchsorted(ascending, values, "left") + np.searchsorted(ascending, values, "right")) / 2


def _averaged(outcome: Outcome) -> np.ndarray:
    """The positive class, or else those that occur: an external set may lack some."""
    return np.unique(outcome.labels) if outcome.positive is None else np.array([outcome.positive])


def _average(per_class: np.ndarray, outcome: Outcome) -> np.ndarray:
    return np.asarray(per_class[:, _averaged(outcome)].mean(1))


def _ratio(numerator: np.ndarray, denominator: np.ndarray, undefined: float = np.nan) -> np.ndarray:
    quotient = np.full(numerator.shape, undefined, float)
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient
