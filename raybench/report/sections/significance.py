"""Every pair of models and scenarios, by each of the three tests."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from raybench.report import charts, wording
from raybench.report.blocks import LONG, Block, Figure, Table, folded
from raybench.report.charts import layer
from raybench.report.overview import Overview
from raybench.stats.significance import ALPHA

_TESTS = {
    "obuchowski-rockette": "Do two scenarios differ in {metric}? It uses all seeds, and allows for chance in both "
    "training and the choice of test images. The verdicts rest on this test, corrected for fewer comparisons.",
    "stuart-maxwell": "Do two best runs predict each class equally often? It never sees the labels, so it cannot "
    "say which is better, and two seeds of one scenario often differ by it.",
    "mcnemar": "Do two best runs differ in accuracy? It compares two trained models, and cannot tell a better "
    "scenario from a luckier seed.",
}
_TITLES = {"obuchowski-rockette": "Obuchowski-Rockette", "stuart-maxwell": "Stuart-Maxwell", "mcnemar": "McNemar"}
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


def significance(found: Overview) -> Iterator[Block]:
    tests = found.results.significance
    if tests.empty:
        return
    yield "Cells are p-values with Holm's correction over all pairs, coloured below 0.05 and more deeply below 0.001."
    for place, split in enumerate(found.splits):
        rows = {test: tests[(tests["split"] == split) & (tests["test"] == test)] for test in _TESTS}
        first, *others = (_heat_map(found, own, test, split) for test, own in rows.items())
        blocks = [
            first,
            *folded("The tests on best runs", others, when=len(found.arms) > LONG),
            *folded("As tables", (_table(found, own, test, split) for test, own in rows.items())),
        ]
        yield from folded(f"Every pair on {wording.split_name(split)}", blocks, when=place > 0)


def cells(found: Overview, tests: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """One test's rows of `significance` as both halves of a square, each read as its row against its column."""
    place = {arm: index for index, arm in enumerate(found.arms)}
    for test in tests.itertuples():
        a, b, p = place[test.model_a, test.scenario_a], place[test.model_b, test.scenario_b], test.p_adjusted
        for row, column, lead in ((a, b, test.difference), (b, a, -test.difference)):
            outcome = "they differ" if pd.isna(lead) else "row is ahead" if lead > 0 else "row is behind"
            outcome = "no test" if pd.isna(p) else outcome if p < ALPHA else "p ≥ 0.05"
            outcome += ", p < 0.001" if p < 0.001 else ""
            yield {"row": row, "column": column, "outcome": outcome, "p": wording.probability(p)}


def _numbered(found: Overview) -> list[str]:
    return [f"{', '.join(found.title(arm))} ({n})" for n, arm in enumerate(found.arms, 1)]


def _heat_map(found: Overview, tests: pd.DataFrame, test: str, split: str) -> Figure:
    square, places = pd.DataFrame(cells(found, tests)), list(range(len(found.arms)))
    few = len(places) <= LONG
    bare = {"title": None, "ticks": False, "domain": False, "labelPadding": 4, "labelFontSize": 11 if few else 10}
    axis = {"type": "ordinal", "scale": {"domain": places, "paddingInner": 0.06}}
    where = {
        "x": axis
        | {"field": "column", "axis": bare | {"orient": "top", "labelAngle": 0, "labelExpr": "datum.value+1"}},
        "y": axis | {"field": "row", "axis": bare | charts.named(_numbered(found)) | {"labelLimit": 280}},
    }
    fills = {name: fill for name, fill in _FILLS.items() if name in set(square["outcome"])}
    look = {
        "color": {
            "field": "outcome",
            "scale": {"domain": list(fills), "range": list(fills.values())},
            "legend": {"orient": "bottom", "offset": 8, "columns": 2 if len(places) < LONG else 5},
        },
    }
    layers = [layer("rect", where | look), *[layer("text", where | {"text": {"field": "p"}})] * few]
    side = min(24, max(13, 680 // len(places)))
    size = {"width": len(places) * (50 if few else side), "height": len(places) * side}
    caption = f"{_TITLES[test]}, on {wording.split_name(split)}. {_TESTS[test].format(metric=found.metric_name)}"
    return Figure(f"{test} {split}", caption, charts.data(square) | size | {"layer": layers})


def _table(found: Overview, tests: pd.DataFrame, test: str, split: str) -> Table:
    size = len(found.arms)
    rows = [[name, *[""] * size] for name in _numbered(found)]
    for cell in cells(found, tests):
        rows[cell["row"]][cell["column"] + 1] = cell["p"].replace(" ", "\N{NO-BREAK SPACE}")
    shown = pd.DataFrame(rows, columns=["", *map(str, range(1, size + 1))])
    caption = f"{_TITLES[test]} test on {wording.split_name(split)}: p-values with Holm's correction over all pairs."
    return Table(f"{test} {split}", caption, tests, shown)
