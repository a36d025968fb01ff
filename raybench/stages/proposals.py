"""Which settings a search tries. The same scores always lead to the same proposals, so a search resumes exactly."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from itertools import product
from typing import Any

from raybench.searchable import Dimension, grid_size

Point = tuple[tuple[str, Any], ...]
"""A value for each searched setting."""
DIGITS = 4


def proposals(
    dimensions: Mapping[str, Dimension], budget: int, batch: int
) -> Generator[list[Point], list[float], None]:
    """Batches of `budget` points in all, each to be answered with its scores. A grid that fits comes whole."""
    if grid_size(dimensions) <= budget:
        grid = product(*(each.values for each in dimensions.values()))
        yield [tuple(zip(dimensions, values, strict=True)) for values in grid]
        return
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=batch, seed=0, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for start in range(0, budget, batch):
        trials = [study.ask() for _ in range(min(batch, budget - start))]
        scores = yield [tuple((name, _suggest(t, name, each)) for name, each in dimensions.items()) for t in trials]
        for trial, score in zip(trials, scores, strict=True):
            study.tell(trial, score)


def _suggest(trial: Any, name: str, dimension: Dimension) -> Any:
    if dimension.form == "grid":
        return trial.suggest_categorical(name, dimension.values)
    low, high = dimension.values
    if dimension.form == "integers":
        return type(low)(trial.suggest_int(name, int(low), int(high), log=dimension.log))
    # Rounded, so that the value is fit to be quoted and its key does not hang on the last bit.
    return min(max(float(f"{trial.suggest_float(name, low, high, log=dimension.log):.{DIGITS}g}"), low), high)
