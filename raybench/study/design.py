"""A study's runs, and which of them share their data, their searches and their generators."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from raybench.classify.settings import Model, Train
from raybench.data.dataset import PreparedSplits
from raybench.data.settings import DataVariant
from raybench.results.tables import source_title
from raybench.study.schema import Study


class RunId(NamedTuple):
    """One classifier's training."""

    model: str
    scenario: str
    fold: int | None
    seed: int

    def __str__(self) -> str:
        return f"{self.model}, {self.scenario}{_repeat(self.fold, None)}, seed {self.seed}"


class SourceVariant(NamedTuple):
    """One fitting of a source: there is one for each data variant that it serves, and perhaps for each seed."""

    source: str
    data: DataVariant
    replicate: int | None

    @property
    def repeat(self) -> int:
        """Its fold or replicate. The first stands for all in pictures and in similarity."""
        return self.data.fold or self.replicate or 0


@dataclass(frozen=True)
class Design:
    study: Study

    @cached_property
    def runs(self) -> list[RunId]:
        study, folds = self.study, self.study.data.split.folds
        return [
            *map(
                RunId._make,
                product(self.models, study.scenarios, range(folds) if folds else [None], range(study.seeds)),
            )
        ]

    @cached_property
    def models(self) -> dict[str, Model]:
        return {model.title: model for model in self.study.models}

    @cached_property
    def data_variants(self) -> list[DataVariant]:
        """The whole training sets in the data's own view, then those of the scenarios."""
        return list(dict.fromkeys([*map(self.whole, self.runs), *map(self.data, self.runs)]))

    @cached_property
    def source_variants(self) -> dict[SourceVariant, list[RunId]]:
        """In order of first use, each with the runs that use it."""
        users: dict[SourceVariant, list[RunId]] = {}
        for run in self.runs:
            for variant in self.sources(run):
                users.setdefault(variant, []).append(run)
        return users

    def training(self, run: RunId) -> Train:
        return self.study.training(self.models[run.model], self.study.scenarios[run.scenario])

    def whole(self, run: RunId) -> DataVariant:
        return DataVariant(self.study.data.view, 1.0, run.fold)

    def data(self, run: RunId) -> DataVariant:
        data, scenario = self.study.data, self.study.scenarios[run.scenario]
        own_subset = run.fold is None and scenario.fraction < 1 and data.split.replicates == "each"
        return DataVariant(scenario.view or data.view, scenario.fraction, run.fold, run.seed if own_subset else None)

    def sources(self, run: RunId) -> list[SourceVariant]:
        data, study = self.data(run), self.study
        return [
            SourceVariant(name, data, run.seed if study.sources[name].per_seed and run.fold is None else data.replicate)
            for name in study.scenarios[run.scenario].add
        ]

    def first_seed(self, run: RunId) -> RunId:
        """The first run with the same training images. Its search serves them all."""
        return run._replace(seed=self.data(run).replicate or 0)

    def searches_training(self, run: RunId) -> bool:
        """Whether its training settings or amounts are searched, and with them its sources' settings."""
        return bool(self.training(run).searched or self.study.scenarios[run.scenario].searched)

    def waiting_for(self, variant: SourceVariant) -> list[RunId]:
        """The runs that take a source as it was fitted alone."""
        searched = self.study.sources[variant.source].searched
        return [run for run in self.source_variants[variant] if not (searched and self.searches_training(run))]

    def labels_asked(self, variant: SourceVariant, splits: Mapping[DataVariant, PreparedSplits]) -> list[int]:
        """The classes to which some scenario adds images from a source."""
        real, scenarios = splits[variant.data].train.counts, {run.scenario for run in self.source_variants[variant]}
        counts = [self.study.scenarios[name].additions(real)[variant.source] for name in scenarios]
        return [label for label in range(len(real)) if any(each[label] for each in counts)]

    def title(self, variant: SourceVariant) -> str:
        """What its folds and replicates have in common."""
        view = variant.data.view
        return source_title(variant.source, None if view == self.study.data.view else view, variant.data.fraction)

    def name(self, variant: SourceVariant) -> str:
        return self.title(variant) + _repeat(variant.data.fold, variant.replicate)


def _repeat(fold: int | None, replicate: int | None) -> str:
    return "".join(
        f", {name} {value}" for name, value in (("fold", fold), ("replicate", replicate)) if value is not None
    )
