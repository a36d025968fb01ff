"""Each model and scenario on its own, on one test set: scores, curves and calibration, with intervals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raybench.stats import curves
from raybench.stats.calibration import brier_score, calibration_error, reliability
from raybench.stats.intervals import estimate, over_runs
from raybench.stats.jackknife import Scores
from raybench.stats.metrics import METRICS, NEED_PROBABILITIES, Predictions
from raybench.stats.panel import Fold, Panel, Split

Row = dict[str, Any]


@dataclass(frozen=True)
class Assessment:
    """It needs probabilities, which a sweep's predictions have."""

    panel: Panel
    split: Split
    arm: int
    positive: int | None

    @property
    def targets(self) -> list[int]:
        """The classes to detect: the positive one, else the rarer of two, else each against the rest."""
        if self.positive is not None:
            return [self.positive]
        if len(self.panel.classes) == 2:
            return [int(self.panel.splits.get("val", self.split).sizes.argmin())]
        return self.split.present

    def score(self, metric: str) -> Row:
        scores = self.split.scores(self.arm, metric, self.positive)
        return {"metric": metric} | estimate(scores, low=-1 if metric == "mcc" else 0)._asdict()

    def of_class(self, metric: str, label: int) -> Row:
        """One class against the rest."""
        row = {"label": self.panel.classes[label]}
        if metric in NEED_PROBABILITIES:
            return row | replace(self, positive=label).score(metric)
        scores = self.split.jackknife(
            self.arm, lambda fold, _, run: _binary(metric, fold, label, run.predicted == label)
        )
        return row | {"metric": metric} | estimate(scores)._asdict()

    def operating_point(self, label: int) -> Iterator[Row]:
        """Sensitivity and specificity, with each run's threshold chosen on its own validation images."""
        thresholds = {
            fold.index: [run.ranking(label).youden_threshold() for run in fold.runs[self.arm]]
            for fold in self.panel.splits["val"].folds
        }
        chosen = [value for values in thresholds.values() for value in values if not np.isnan(value)]
        for metric in ("recall", "specificity"):

            def statistic(fold: Fold, seed: int, run: Predictions, metric: str = metric) -> np.ndarray:
                threshold = thresholds[fold.index][seed]
                values = _binary(metric, fold, label, _probabilities(run)[:, label] >= threshold)
                return values * np.nan if np.isnan(threshold) else values

            row = {"label": self.panel.classes[label], "metric": metric}
            row |= estimate(self.split.jackknife(self.arm, statistic))._asdict()
            yield row | {"threshold": float(np.median(chosen)) if chosen else np.nan}

    def curve(self, kind: str) -> Iterator[Row]:
        """The mean over runs and over the target classes, with an interval at each point."""
        targets, folds, members = self.targets, [], []
        for fold in self.split.folds:
            blocks = fold.own_groups % curves.BLOCKS
            runs = [[curves.curve(kind, run.ranking(k), blocks) for k in targets] for run in fold.runs[self.arm]]
            folds.append(np.mean(runs, axis=1))
            members.append(np.unique(blocks) + (fold.index * curves.BLOCKS if self.split.disjoint else 0))
        for index, x in enumerate(curves.GRIDS[kind]):
            yield {"x": x} | estimate(Scores.of([fold[..., index] for fold in folds], members))._asdict()

    def calibration(self) -> Iterator[Row]:
        for metric, error, highest in (("calibration_error", calibration_error, 1), ("brier", brier_score, 2)):
            values = np.array([[error(run.labels, _probabilities(run)) for run in runs] for runs in self._runs])
            readers = values.mean(1) if len(values) > 1 else values[0]
            yield {"metric": metric} | over_runs(readers, high=highest)._asdict()

    def reliability(self) -> Iterator[Row]:
        """Of all runs' predictions together."""
        runs = [run for runs in self._runs for run in runs]
        bins = reliability(np.concatenate([run.labels for run in runs]), np.vstack(list(map(_probabilities, runs))))
        for images, confidence, accuracy in zip(*bins, strict=True):
            yield {"share": images / bins[0].sum(), "confidence": confidence, "accuracy": accuracy}

    @property
    def _runs(self) -> list[list[Predictions]]:
        """By fold and seed."""
        return [fold.runs[self.arm] for fold in self.split.folds]


def _binary(metric: str, fold: Fold, label: int, detected: np.ndarray) -> np.ndarray:
    run = Predictions((fold.labels == label).astype(int), detected.astype(int), 2)
    return METRICS[metric](run, 1, fold.own_groups)


def _probabilities(run: Predictions) -> np.ndarray:
    assert run.probabilities is not None
    return run.probabilities
