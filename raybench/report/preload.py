"""Load what the report needs while a sweep trains, so that no GPU waits for it at the end."""

import numpy as np

from raybench.report import charts, html
from raybench.stats.significance import holm, mcnemar


def preload() -> None:
    """The statistics library, the JavaScript engine that lays out figures, its fonts and the page's template."""
    holm(np.ones(1))
    mcnemar(np.ones(1, bool), np.ones(1, bool))
    point = {"x": charts.quantity("x"), "y": charts.quantity("x")} | charts.series("panel", ["a"])
    grid = charts.panels(["a"], [charts.layer("point", point), charts.layer("line", point)], 10, 10)
    charts.png(charts.svg(charts.data([{"x": 0, "panel": 0}]) | grid))
    html.template()
