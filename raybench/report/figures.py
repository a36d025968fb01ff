"""Where the marks of each figure go. The template draws them, so that all text passes its escaping.

Positions are percentages of the plotting area, from the left and from the top.
"""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any

import numpy as np
import pandas as pd

from raybench.report.wording import amount, probability
from raybench.stats.significance import ALPHA


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    def at(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


@dataclass(frozen=True)
class Cell:
    text: str
    tone: str
    """`ahead` or `behind` for the row against the column, `apart` where a test has no direction."""
    depth: int
    """0 where the difference is not significant, and up to 3 as the p-value falls."""
    detail: str


@dataclass(frozen=True)
class Curves:
    x: Axis
    y: Axis
    lines: dict[str, list[tuple[float, float]]]


def axis(values: Any) -> Axis:
    """Round ticks that span zero and all finite `values`."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
    if low == high:
        high = 1
    power = 10.0 ** floor(log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= high - low)
    return Axis([step * index for index in range(floor(low / step), ceil(high / step) + 1)])


def forest_axis(verdicts: pd.DataFrame) -> Axis:
    ends = verdicts[["difference", "ci_low", "ci_high", "margin"]].to_numpy(float).ravel()
    return axis(np.append(ends, -verdicts["margin"].max()))


def heat_map(tests: pd.DataFrame, arms: list[tuple[str, str]]) -> list[list[Cell | None]]:
    """One test's rows of `significance` as a square of adjusted p-values, empty on the diagonal."""
    cells = {}
    for row in tests.itertuples():
        a, b = (row.model_a, row.scenario_a), (row.model_b, row.scenario_b)
        depth = sum(row.p_adjusted < level for level in (ALPHA, 0.01, 0.001))
        for pair, difference in (((a, b), row.difference), ((b, a), -row.difference)):
            tone, detail = "apart", f"unadjusted p: {probability(row.p_value)}"
            if pd.notna(difference):
                tone = "ahead" if difference > 0 else "behind"
                detail = f"row − column: {amount(difference, row.metric)}; {detail}"
            cells[pair] = Cell(probability(row.p_adjusted), tone, depth, detail)
    return [[cells.get((a, b)) for b in arms] for a in arms]


def fid_curves(snapshots: pd.DataFrame) -> Curves:
    """One generator's FID over its training, a line per class."""
    x, y = axis(snapshots["kimg"].to_numpy(float)), axis(snapshots["fid"].to_numpy(float))
    scored = snapshots[np.isfinite(snapshots["fid"].to_numpy(float))].sort_values("kimg")
    lines = {
        label: [(x.at(row.kimg), round(100 - y.at(row.fid), 2)) for row in rows.itertuples()]
        for label, rows in scored.groupby("label")
    }
    return Curves(x, y, lines)
