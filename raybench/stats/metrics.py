"""Classification metrics, each with its leave-one-group-out values in closed form.

Metrics are ratios of sums over images, so leaving a group out is a subtraction. The last axis of such sums holds the
jackknife's samples: all images first, then all but group 0, all but group 1, and so on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from raybench.stats.ranking import Ranking, ratio

NEED_PROBABILITIES = ("auc", "auprc")
COLLAPSE = 0.98
"""A classifier has collapsed if it gives one class to this fraction of the images of every class."""


@dataclass(frozen=True)
class Predictions:
    """One classifier's predictions for one set of images. Classes are numbered from 0."""

    labels: np.ndarray
    predicted: np.ndarray
    classes: int
    probabilities: np.ndarray | None = None  # [images, classes]
    _rankings: dict[int, Ranking] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def present(self) -> np.ndarray:
        """The classes among the labels. An external set may lack some."""
        return np.flatnonzero(np.bincount(self.labels))

    def ranking(self, label: int) -> Ranking:
        if self.probabilities is None:
            raise ValueError("ranking needs probabilities")
        if label not in self._rankings:
            self._rankings[label] = Ranking.of(self.probabilities[:, label], self.labels == label)
        return self._rankings[label]

    def confusion(self) -> np.ndarray:
        """Images by [true class, predicted class]."""
        cells = np.bincount(self.labels * self.classes + self.predicted, minlength=self.classes**2)
        return cells.reshape(self.classes, -1)

    def collapsed(self) -> bool:
        rows = self.confusion()[self.present]
        return len(rows) > 1 and bool((rows >= COLLAPSE * rows.sum(1, keepdims=True)).all(0).any())


Metric = Callable[[Predictions, int | None, np.ndarray | None], np.ndarray]
"""From predictions, the positive class and each image's group (None leaves none out) to a value per sample."""


def score(metric: str, labels: np.ndarray, probabilities: np.ndarray, positive: int | None = None) -> float:
    """The metric of a classifier that predicts the most probable class, or NaN where it is undefined."""
    run = Predictions(labels, probabilities.argmax(1), probabilities.shape[1], probabilities)
    return measure(metric, run, positive)


def measure(metric: str, run: Predictions, positive: int | None = None) -> float:
    return float(METRICS[metric](run, positive, None)[0])


def depends_on_positive(metric: str, classes: int) -> bool:
    """Whether naming a positive class can change the metric's value."""
    return metric not in ("accuracy", "balanced_accuracy", "mcc") and (metric, classes) != ("auc", 2)


def _accuracy(run: Predictions, positive: int | None, groups: np.ndarray | None) -> np.ndarray:
    hits, actual = _count(run, groups, run.labels, correct=True), _count(run, groups, run.labels)
    return ratio(hits.sum(0), actual.sum(0))


def _balanced_accuracy(run: Predictions, positive: int | None, groups: np.ndarray | None) -> np.ndarray:
    return _recall(run, None, groups)


def _precision(run: Predictions, positive: int | None, groups: np.ndarray | None) -> np.ndarray:
    hits, predicted = _count(run, groups, run.labels, correct=True), _count(run, groups, run.predicted)
    return _average(hits, predicted, run, positive, undefined=0)


def _recall(run: Predictions, positive: int | None, groups: np.ndarray | None) -> np.ndarray:
    hits, actual = _count(run, groups, run.labels, correct=True), _count(run, groups, run.labels)
    return _average(hits, actual, run, positive)


def _f1(run: Predictions, positive: int | None, groups: np.ndarray | None) -> np.ndarray:
    hits, actual, predicted = _counts(run, groups)
    return _average(2 * hits, actual + predicted, run, positive, undefined=0)


def _specificity(run: Predictions, positive: int | None, groups: np.ndarray | None) -> np.ndarray:
    hits, actual, predicted = _counts(run, groups)
    negatives = actual.sum(0) - actual
    return _average(negatives - predicted + hits, negatives, run, positive)


def _mcc(run: Predictions, positive: int | None, groups: np.ndarray | None) -> np.ndarray:
    """Matthews's correlation, in Gorodkin's form for any number of classes."""
    hits, actual, predicted = _counts(run, groups)
    total = actual.sum(0)
    covariance = hits.sum(0) * total - (actual * predicted).sum(0)
    variances = (total**2 - (actual**2).sum(0)) * (total**2 - (predicted**2).sum(0))
    return ratio(covariance, np.sqrt(variances), undefined=0)


def _auc(run: Predictions, positive: int | None, groups: np.ndarray | None) -> np.ndarray:
    return np.asarray(np.mean([run.ranking(k).auc(groups) for k in _averaged(run, positive)], axis=0))


def _auprc(run: Predictions, positive: int | None, groups: np.ndarray | None) -> np.ndarray:
    return np.asarray(np.mean([run.ranking(k).average_precision(groups) for k in _averaged(run, positive)], axis=0))


METRICS: Mapping[str, Metric] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "precision": _precision,
    "recall": _recall,
    "f1": _f1,
    "specificity": _specificity,
    "mcc": _mcc,
    "auc": _auc,
    "auprc": _auprc,
}


def _counts(run: Predictions, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The confusion matrix's diagonal, row sums and column sums."""
    hits = _count(run, groups, run.labels, correct=True)
    return hits, _count(run, groups, run.labels), _count(run, groups, run.predicted)


def _count(run: Predictions, groups: np.ndarray | None, classes: np.ndarray, correct: bool = False) -> np.ndarray:
    """Images by [class, sample], or only the correctly predicted ones."""
    weights = run.labels == run.predicted if correct else None
    whole = np.bincount(classes, weights, run.classes).astype(float)[:, None]
    if groups is None:
        return whole
    samples = groups.max() + 2
    left_out = np.bincount(classes * samples + groups + 1, weights, run.classes * samples)
    return np.asarray(whole - left_out.reshape(-1, samples))


def _averaged(run: Predictions, positive: int | None) -> list[int]:
    return run.present.tolist() if positive is None else [positive]


def _average(
    numerator: np.ndarray, denominator: np.ndarray, run: Predictions, positive: int | None, undefined: float = np.nan
) -> np.ndarray:
    classes = _averaged(run, positive)
    return np.asarray(ratio(numerator[classes], denominator[classes], undefined).mean(0))
