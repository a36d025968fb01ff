"""The forest plot of verdicts."""

import pandas as pd

from raybench.report import charts, wording
from raybench.report.charts import layer, quantity

ROW = 20
WIDTH = 380
CAPTION = (
    "The grey band is the margin within which a difference does not matter. Holm's correction applies to verdicts and "
    "not to intervals, so an interval can exclude zero while its verdict is inconclusive."
)
_LOOKS = {
    "better": (charts.BLUE, "triangle-up"),
    "worse": (charts.RED, "triangle-down"),
    "equivalent": (charts.INK, "square"),
    "no gain": (charts.INK, "triangle-left"),
    "inconclusive": (charts.SOFT, "circle"),
}


def forest(verdicts: pd.DataFrame, headings: pd.Series, positive: str | None) -> charts.Chart:
    """A line for each of the `verdicts`, which share a metric and have the column `control`, under its heading."""
    metric = verdicts["metric"].iloc[0]
    factor = wording.factor(metric)
    lines = []
    for heading, rows in verdicts.groupby(headings, sort=False):
        lines.append({"heading": wording.printable(heading)})
        lines += [
            {name: factor * getattr(row, name) for name in ("difference", "ci_low", "ci_high")}
            | {
                "name": wording.printable(f"{row.scenario} against {row.baseline}"),
                "numbers": wording.gain(row),
                "verdict": wording.verdict_name(row),
                "colour": _LOOKS[row.verdict][0],
                "shape": _LOOKS[row.verdict][1],
            }
            for row in rows.itertuples()
        ]
    margin = factor * verdicts["margin"].min()
    x = quantity("difference", wording.gain_heading(metric, positive), {"zero": True}, tickCount=7)
    y = {"y": {"field": "line", "type": "ordinal", "axis": None}}
    colour = {"color": {"field": "colour", "type": "nominal", "scale": None}}

    def text(field: str, at: int, **look: object) -> charts.Chart:
        return layer("text", y | {"x": {"value": at}, "text": {"field": field}}, f"datum.{field}", **look)

    band = charts.data([{"difference": -margin, "to": margin, "zero": 0}])
    layers = [
        layer("rect", {"x": x, "x2": {"field": "to"}}, color=charts.RULE) | band,
        layer("rule", {"x": x | {"field": "zero"}}, color=charts.SOFT) | band,
        layer("rule", y | colour | {"x": x | {"field": "ci_low"}, "x2": {"field": "ci_high"}}, strokeWidth=2),
        layer("point", y | colour | {"x": x, "shape": {"field": "shape", "scale": None}}, size=80),
        text("heading", -10, align="right", color=charts.BLUE, fontSize=14, limit=330),
        text("name", -10, align="right", fontSize=12, limit=330),
        text("numbers", WIDTH + 12, align="left", fontSize=12),
        text("verdict", WIDTH + (150 if factor == 100 else 170), align="left", fontSize=12),
    ]
    size = {"width": WIDTH, "height": ROW * len(lines)}
    return charts.data(line | {"line": n} for n, line in enumerate(lines)) | size | {"layer": layers}
