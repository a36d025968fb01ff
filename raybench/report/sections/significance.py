"""Every pair of models and scenarios, by each test."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from raybench.report import charts, wording
from raybench.report.blocks import LONG, Block, Figure, Table, folded
from raybench.report.charts import layer
from raybench.report.overview import Overview
from raybench.stats.significance import ALPHA

_FIGURES = {
    "pairs": "Both tests of the verdicts, on {where}: the larger of their p-values, corrected here for more "
    "comparisons. Do two scenarios differ in {metric}? They use all runs, and allow for {chance}.",
    "stuart-maxwell": "Stuart-Maxwell, on {where}. Do two best runs predict each class equally often? It never sees "
    "the labels, so it cannot say which is better, and two seeds of one scenario often differ by it.",
    "mcnemar": "McNemar, on {where}. Do two best runs differ in accuracy? It compares two trained models, and cannot "
    "tell a better scenario from a luckier seed.",
}
_TITLES = {
    "obuchowski-rockette": "Obuchowski-Rockette",
    "patient-jackknife": "Patient jackknife",
    "stuart-maxwell": "Stuart-Maxwell",
    "mcnemar": "McNemar",
}
_FILLS = {
    "row is ahead": "#b3ddf5",
    "row is ahead, p < 0.001": charts.SKY,
    "row is behind": "#f5d999",
    "row is behind, p < 0.001": charts.ORANGE,
    "they differ": "#ebc9dc",
    "they differ, p < 0.001": charts.PINK,
    "p ≥ 0.05": charts.WASH,
    "no test": "#ffffff",
}


def significance(overview: Overview) -> Iterator[Block]:
    tests = overview.results.significance
    if tests.empty:
        return
    yield "Cells are p-values with Holm's correction over all pairs, coloured below 0.05 and more deeply below 0.001."
    for index, split in enumerate(overview.splits):
        rows = {test: tests[(tests["split"] == split) & (tests["test"] == test)] for test in _TITLES}
        first, second = rows["obuchowski-rockette"], rows["patient-jackknife"]
        both = first.assign(p_adjusted=first["p_adjusted"].clip(lower=second["p_adjusted"].to_numpy()))
        of_best_runs = (_heat_map(overview, rows[test], test, split) for test in ("stuart-maxwell", "mcnemar"))
        blocks = [
            _heat_map(overview, both, "pairs", split),
            *folded("Tests on single runs, which can mislead and decide nothing here", of_best_runs),
            *folded("As tables", (_table(overview, own, test, split) for test, own in rows.items() if len(own))),
        ]
        yield from folded(f"Every pair on {wording.split_name(split)}", blocks, when=index > 0)


def cells(overview: Overview, tests: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """One test's rows of `significance` as both halves of a square, each read as its row against its column."""
    index = {arm: n for n, arm in enumerate(overview.arms)}
    for test in tests.itertuples():
        a, b, p = index[test.model_a, test.scenario_a], index[test.model_b, test.scenario_b], test.p_adjusted
        for row, column, lead in ((a, b, test.difference), (b, a, -test.difference)):
            outcome = "they differ" if pd.isna(lead) else "row is ahead" if lead > 0 else "row is behind"
            outcome = "no test" if pd.isna(p) else outcome if p < ALPHA else "p ≥ 0.05"
            outcome += ", p < 0.001" if p < 0.001 else ""
            yield {"row": row, "column": column, "outcome": outcome, "p": wording.probability(p)}


def _numbered(overview: Overview) -> list[str]:
    return [f"{', '.join(overview.title(arm))} ({n})" for n, arm in enumerate(overview.arms, 1)]


def _heat_map(overview: Overview, tests: pd.DataFrame, test: str, split: str) -> Figure:
    square, indices = pd.DataFrame(cells(overview, tests)), list(range(len(overview.arms)))
    few = len(indices) <= LONG
    bare = {"title": None, "ticks": False, "domain": False, "labelPadding": 4, "labelFontSize": 11 if few else 10}
    axis = {"type": "ordinal", "scale": {"domain": indices, "paddingInner": 0.06}}
    where = {
        "x": axis
        | {"field": "column", "axis": bare | {"orient": "top", "labelAngle": 0, "labelExpr": "datum.value+1"}},
        "y": axis | {"field": "row", "axis": bare | charts.named(_numbered(overview)) | {"labelLimit": 280}},
    }
    fills = {name: fill for name, fill in _FILLS.items() if name in set(square["outcome"])}
    look = {
        "color": {
            "field": "outcome",
            "scale": {"domain": list(fills), "range": list(fills.values())},
            "legend": {"orient": "bottom", "offset": 8, "columns": 2 if len(indices) < LONG else 5},
        },
    }
    layers = [layer("rect", where | look), *([layer("text", where | {"text": {"field": "p"}})] if few else [])]
    side = min(24, max(13, 680 // len(indices)))
    size = {"width": len(indices) * (50 if few else side), "height": len(indices) * side}
    metric = wording.metric_name(overview.deciding(split), overview.positive)
    caption = _FIGURES[test].format(where=wording.split_name(split), metric=metric, chance=overview.chance)
    return Figure(f"{test} {split}", caption, charts.data(square) | size | {"layer": layers})


def _table(overview: Overview, tests: pd.DataFrame, test: str, split: str) -> Table:
    size = len(overview.arms)
    rows = [[name, *[""] * size] for name in _numbered(overview)]
    for cell in cells(overview, tests):
        rows[cell["row"]][cell["column"] + 1] = cell["p"].replace(" ", "\N{NO-BREAK SPACE}")
    shown = pd.DataFrame(rows, columns=["", *map(str, range(1, size + 1))])
    caption = f"{_TITLES[test]} test on {wording.split_name(split)}: p-values with Holm's correction over all pairs."
    return Table(f"{test} {split}", caption, tests, shown)
