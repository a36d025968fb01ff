"""The plot of verdicts against a quantity, which several sections draw."""

from collections.abc import Iterable, Sequence

import pandas as pd

from raybench.report import charts, wording
from raybench.report.charts import layer, quantity
from raybench.report.overview import Overview


def gains(
    overview: Overview,
    verdicts: pd.DataFrame,
    x: charts.Chart,
    panels: Sequence[str],
    series: Sequence[str],
    joined: bool,
) -> charts.Chart:
    """`verdicts` have the field of `x`. `panels` and `series` name the panel and series of each."""
    panel, titles = pd.factorize(pd.Series(panels))
    line, names = pd.factorize(pd.Series(series))
    rows = verdicts[["difference", "ci_low", "ci_high"]] * wording.factor(overview.metric)
    rows = rows.assign(**{x["field"]: verdicts[x["field"]]}, panel=panel, line=line)
    y = quantity("difference", wording.gain_heading(overview.metric, overview.positive), {"zero": True})
    look = charts.series("line", list(names), shape=charts.SHAPES)
    position = {"x": x, "y": y, "color": look["color"]}
    layers = [
        layer("rule", {"y": {"datum": 0}}, "datum.first", color=charts.SOFT),
        layer("rule", position | {"y": y | {"field": "ci_low"}, "y2": {"field": "ci_high"}}, strokeWidth=1.5),
        *([layer("line", position, strokeWidth=1)] if joined else []),
        layer("point", position | look, size=70),
    ]
    grid = charts.panels(list(titles), layers, *((420, 200) if len(titles) <= 2 else (270, 160)))
    return charts.data(rows.assign(first=~rows["panel"].duplicated())) | grid


def counts(field: str, title: str, values: Iterable[int]) -> charts.Chart:
    """A logarithmic axis, with a tick at each of these numbers of images."""
    scale = {"type": "log", "nice": False, "padding": 24}
    return quantity(field, title, scale, values=sorted(set(values)), format=",d", labelOverlap="greedy")
