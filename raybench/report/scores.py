"""The metrics and verdicts of each test set, in the order and form in which they are shown."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from raybench.report.wording import number
from raybench.stats.metrics import METRICS


@dataclass(frozen=True)
class Scores:
    metrics: list[str]
    rows: dict[tuple[str, str], list[str]]
    """For each model and scenario, one text per metric."""


def held_out(metrics: pd.DataFrame) -> list[str]:
    """The names of the test sets, the main one first."""
    return sorted(set(metrics["split"]) - {"val"}, key=lambda name: (name != "test", name))


def in_order(table: pd.DataFrame, scenarios: Sequence[str]) -> pd.DataFrame:
    """The rows by model, and then as `scenarios` are listed."""
    rank = {name: index for index, name in enumerate(scenarios)}
    return table.sort_values(
        [column for column in ("model", "scenario", "baseline") if column in table],
        key=lambda column: column if column.name == "model" else column.map(rank),
        kind="stable",
    )


def tabulate(metrics: pd.DataFrame) -> Scores:
    """One split's metrics as mean ± standard deviation over seeds, or as a single seed's value."""
    names = [name for name in METRICS if name in set(metrics["metric"])]
    summary = metrics.groupby(["model", "scenario", "metric"], sort=False)["value"].agg(["mean", "std"])
    texts = {
        key: number(mean, key[2]) + (f" ± {number(spread, key[2])}" if pd.notna(spread) else "")
        for key, mean, spread in summary.itertuples()
    }
    return Scores(names, {key[:2]: [texts[*key[:2], name] for name in names] for key in texts})
