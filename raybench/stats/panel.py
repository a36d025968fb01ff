"""Predictions as arrays in which every model, scenario and seed has seen the same images."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from raybench.results.best import ranked
from raybench.stats.jackknife import Scores
from raybench.stats.metrics import METRICS, NEED_PROBABILITIES, Predictions

Arm = tuple[str, str]
"""A model and a scenario: what is trained once per fold and seed."""


@dataclass(frozen=True, eq=False)
class Fold:
    """The images of one split that one fold's runs predicted. A study without folds has one."""

    index: int
    """Among the panel's folds."""
    classes: int
    samples: np.ndarray  # [images], indices into the panel's samples
    labels: np.ndarray  # [images]
    groups: np.ndarray  # [images], numbered within the panel
    predicted: np.ndarray  # [arms, seeds, images]
    probabilities: np.ndarray | None  # [arms, seeds, images, classes]

    @cached_property
    def runs(self) -> list[list[Predictions]]:
        """By arm and seed."""

        def run(arm: int, seed: int) -> Predictions:
            probabilities = None if self.probabilities is None else self.probabilities[arm, seed]
            return Predictions(self.labels, self.predicted[arm, seed], self.classes, probabilities)

        arms, seeds, _ = self.predicted.shape
        return [[run(arm, seed) for seed in range(seeds)] for arm in range(arms)]

    @cached_property
    def members(self) -> np.ndarray:
        """The groups that are in this fold."""
        return np.unique(self.groups)

    @cached_property
    def own_groups(self) -> np.ndarray:
        """Each image's index into `members`."""
        return np.searchsorted(self.members, self.groups)

    def select(self, images: np.ndarray) -> Fold:
        return replace(
            self,
            samples=self.samples[images],
            labels=self.labels[images],
            groups=self.groups[images],
            predicted=self.predicted[:, :, images],
            probabilities=None if self.probabilities is None else self.probabilities[:, :, images],
        )

    def by_patient(self) -> Fold:
        """One row for each group and label, with its images' mean probabilities or else their majority vote."""
        keys = self.groups * self.classes + self.labels
        _, first, patient, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        member = sparse.csr_array((np.ones(len(keys)), (patient, np.arange(len(keys)))))
        votes = np.eye(self.classes)[self.predicted] if self.probabilities is None else self.probabilities
        means = np.array([[member @ run for run in arm] for arm in votes]) / sizes[:, None]
        probabilities = None if self.probabilities is None else means
        return replace(self.select(first), predicted=means.argmax(-1), probabilities=probabilities)


@dataclass(frozen=True, eq=False)
class Split:
    folds: list[Fold]

    @cached_property
    def present(self) -> list[int]:
        """The classes among the labels."""
        return list(np.unique(self._joined("labels")).tolist())

    @cached_property
    def samples(self) -> np.ndarray:
        return np.unique(self._joined("samples"))

    @cached_property
    def sizes(self) -> np.ndarray:
        """The images of each class."""
        return np.bincount(self._joined("labels")[np.unique(self._joined("samples"), return_index=True)[1]])

    @cached_property
    def groups(self) -> int:
        return len(np.unique(self._joined("members")))

    @cached_property
    def disjoint(self) -> bool:
        """Whether each image is in one fold only, as in cross-validation and unlike in an external set."""
        return len(self.samples) == len(self._joined("samples"))

    def groups_of(self, label: int) -> int:
        return len(np.unique(self._joined("groups")[self._joined("labels") == label]))

    def metrics(self, positive: int | None) -> list[str]:
        """Those that it can be scored by. With one class there is only the fraction of it that is recognised."""
        if len(self.present) == 1:
            return ["accuracy"] if positive is None else ["accuracy", _one_class_metric(self.present[0], positive)]
        scored = self.folds[0].probabilities is not None
        return [name for name in METRICS if scored or name not in NEED_PROBABILITIES]

    def deciding(self, metric: str, positive: int | None) -> str:
        return metric if metric in self.metrics(positive) else "accuracy"

    def scores(self, arm: int, metric: str, positive: int | None) -> Scores:
        return self.jackknife(arm, lambda fold, _, run: METRICS[metric](run, positive, fold.own_groups))

    def jackknife(self, arm: int, statistic: Callable[[Fold, int, Predictions], np.ndarray]) -> Scores:
        """`statistic` is given a fold, a seed's index and its run, and returns what a `Metric` does."""
        values = [np.array([statistic(fold, *each) for each in enumerate(fold.runs[arm])]) for fold in self.folds]
        return Scores.of(values, [fold.members for fold in self.folds])

    def best_predictions(self, arm: int, ranks: np.ndarray) -> Predictions:
        """For each image, the prediction of the best run that was tested on it. `ranks` is [folds, seeds]."""
        folds = sorted(self.folds, key=lambda fold: ranks[fold.index].min())
        first = np.unique(np.concatenate([fold.samples for fold in folds]), return_index=True)[1]
        labels = np.concatenate([fold.labels for fold in folds])
        predicted = np.concatenate([fold.predicted[arm, ranks[fold.index].argmin()] for fold in folds])
        return Predictions(labels[first], predicted[first], folds[0].classes)

    def subgroup(self, chosen: np.ndarray) -> Split:
        """The images whose samples are `chosen`. Disjoint folds are pooled, since each alone may lack a class."""
        parts = Split([fold.select(chosen[fold.samples]) for fold in self.folds if chosen[fold.samples].any()])
        if len(parts.folds) < 2 or not self.disjoint:
            return parts
        pooled = {name: parts._joined(name) for name in ("samples", "labels", "groups")}
        pooled |= {name: parts._joined(name, axis=2) for name in ("predicted", "probabilities")}
        return Split([Fold(0, self.folds[0].classes, **pooled)])

    def _joined(self, name: str, axis: int = 0) -> np.ndarray:
        return np.concatenate([getattr(fold, name) for fold in self.folds], axis)


def _one_class_metric(label: int, positive: int) -> str:
    return "recall" if label == positive else "specificity"


@dataclass(frozen=True, eq=False)
class Panel:
    classes: list[str]
    arms: list[Arm]
    folds: list[int] | None
    """None if the table has no column `fold`."""
    seeds: list[int]
    samples: list[str]
    splits: dict[str, Split]
    first_scenario: str
    missing_probabilities: list[str]
    """The `p_` columns that AUC would need."""

    def by_patient(self) -> Panel:
        splits = {name: Split([fold.by_patient() for fold in split.folds]) for name, split in self.splits.items()}
        return replace(self, splits=splits)

    def ranks(self, metric: str, positive: int | None) -> np.ndarray:
        """Each run's position from the best on validation down, as [arms, folds, seeds].

        Without validation images any choice would be made on a test set, so all runs tie.
        """
        scores = np.zeros((len(self.arms), len(self.folds or [0]), len(self.seeds)))
        if validation := self.splits.get("val"):
            score = METRICS[validation.deciding(metric, positive)]
            for fold in validation.folds:
                scores[:, fold.index] = [[score(run, positive, None)[0] for run in arm] for arm in fold.runs]
        _, fold_of, seed_of = np.indices(scores.shape).reshape(3, -1)
        order = ranked(pd.DataFrame({"score": scores.ravel(), "fold": fold_of, "seed": seed_of})).index
        return np.argsort(order.to_numpy()).reshape(scores.shape)
