"""Each model and scenario on its own, on one test set: scores with intervals, by class, and calibration."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raybench.stats.calibration import brier_score, calibration_error, reliability
from raybench.stats.intervals import Estimate, over_seeds, over_seeds_and_images
from raybench.stats.metrics import Outcome, jackknife, measure
from raybench.stats.panel import Arm, Panel

Row = dict[str, Any]


def bounded(estimate: Estimate, metric: str) -> Row:
    return estimate.within(-1 if metric == "mcc" else 0, 2 if metric == "brier" else 1)._asdict()


@dataclass(frozen=True)
class Assessment:
    classes: list[str]
    runs: dict[int, Outcome]
    """By seed."""
    groups: np.ndarray

    @staticmethod
    def of(panel: Panel, split: str, arm: Arm, positive: str | None) -> "Assessment":
        held_out, place = panel.splits[split], panel.arms.index(arm)
        assert held_out.probabilities is not None, "a sweep's predictions have them"
        named = None if positive is None else panel.classes.index(positive)
        runs = {
            seed: Outcome(held_out.labels, calls, len(panel.classes), scores, named)
            for seed, calls, scores in zip(
                panel.seeds, held_out.predicted[place], held_out.probabilities[place], strict=True
            )
        }
        return Assessment(panel.classes, runs, held_out.groups)

    def score(self, metric: str) -> Row:
        """With the interval that allows for both seeds and test images."""
        values = np.array([measure(metric, run) for run in self.runs.values()])
        left_out = np.array([jackknife(metric, run, self.groups) for run in self.runs.values()])
        return {"metric": metric} | bounded(over_seeds_and_images(values, left_out), metric)

    def by_class(self, metric: str) -> Iterator[Row]:
        """Each class of the test set against the rest."""
        for label in np.unique(self._labels):
            values = np.array([measure(metric, replace(run, positive=label)) for run in self.runs.values()])
            yield {"label": self.classes[label], "metric": metric} | bounded(over_seeds(values), metric)

    def calibration(self) -> Iterator[Row]:
        for metric, error in (("calibration_error", calibration_error), ("brier", brier_score)):
            values = np.array([error(self._labels, scores) for scores in self._probabilities])
            yield {"metric": metric} | bounded(over_seeds(values), metric)

    def reliability(self) -> Iterator[Row]:
        """Of all seeds' predictions together."""
        bins = reliability(np.tile(self._labels, len(self.runs)), np.vstack(self._probabilities))
        for images, confidence, accuracy in zip(*bins, strict=True):
            yield {"share": images / bins[0].sum(), "confidence": confidence, "accuracy": accuracy}

    def confusion(self, seed: int) -> np.ndarray:
        """Images by [true class, predicted class]."""
        run = self.runs[seed]
        return np.bincount(run.labels * run.classes + run.predicted, minlength=run.classes**2).reshape(run.classes, -1)

    @property
    def _labels(self) -> np.ndarray:
        return next(iter(self.runs.values())).labels

    @property
    def _probabilities(self) -> list[Any]:
        return [run.probabilities for run in self.runs.values()]
