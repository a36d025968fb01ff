"""Which settings a search tries. The same scores always lead to the same proposals, so a search resumes exactly."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from itertools import product
from typing import Any

from raybench.config.searchable import Dimension, grid_size

Point = tuple[tuple[str, Any], ...]
"""A value for each searched setting."""
DIGITS = 4
REDRAWS = 200
"""After so many random settings that were all tried before, there are taken to be no others."""


class Proposer:
    """Proposes `budget` different points in batches, or all of a grid that has no more."""

    def __init__(self, dimensions: Mapping[str, Dimension], budget: int, batch: int) -> None:
        self.dimensions, self.budget, self.batch = dimensions, budget, batch
        self._trials: dict[Point, Any] = {}
        self._told = 0

    def next_batch(self, scores: Mapping[Point, float]) -> list[Point]:
        """Given the scores of all earlier points. Empty at the end."""
        if grid_size(self.dimensions) <= self.budget:
            grid = product(*(each.values for each in self.dimensions.values()))
            return [] if scores else [tuple(zip(self.dimensions, values, strict=True)) for values in grid]
        for point in list(self._trials)[self._told :]:
            self._optuna[0].tell(self._trials[point], scores[point])
        self._told = len(self._trials)
        return [new for _ in range(min(self.batch, self.budget - self._told)) if (new := self._new())]

    def _new(self) -> Point | None:
        from optuna.trial import TrialState

        study, learning, random = self._optuna
        for sampler in [learning, *[random] * REDRAWS]:
            study.sampler = sampler
            trial = study.ask()
            point = tuple((name, _suggest(trial, name, each)) for name, each in self.dimensions.items())
            if self._trials.setdefault(point, trial) is trial:
                return point
            study.tell(trial, state=TrialState.FAIL)
        return None

    @cached_property
    def _optuna(self) -> tuple[Any, Any, Any]:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        learning = optuna.samplers.TPESampler(n_startup_trials=self.batch, seed=0, constant_liar=True)
        return optuna.create_study(direction="maximize"), learning, optuna.samplers.RandomSampler(seed=1)


def _suggest(trial: Any, name: str, dimension: Dimension) -> Any:
    if dimension.form == "grid":
        return trial.suggest_categorical(name, dimension.values)
    low, high = dimension.values
    if dimension.form == "integers":
        return type(low)(trial.suggest_int(name, int(low), int(high), log=dimension.log))
    # Rounded, so that the value is fit to be quoted and its key does not hang on the last bit.
    return min(max(float(f"{trial.suggest_float(name, low, high, log=dimension.log):.{DIGITS}g}"), low), high)
