"""The look that all figures share, and pieces of Vega-Lite that several need.

Vega lays a chart out once, as SVG. The page shows that, and the PDF and the PNG are made from it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from math import ceil
from typing import Any

import pandas as pd
import vl_convert

from raybench.report.wording import printable

Chart = dict[str, Any]

# Okabe and Ito's hues, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
PALE = "#c9e4f5"
INK, SOFT, RULE, WASH = "#1c2430", "#5b6675", "#dfe3e8", "#eef1f4"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, INK)
SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-left", "triangle-right")
DASHES = ([1, 0], [6, 2], [2, 2], [8, 2, 2, 2])
WIDTH = 920
"""The pixels that a figure's panels may take up side by side."""
PNG_SCALE = 2

# No text is bold and nothing is translucent: a PDF lists several fonts or opacities in a random order.
_LABELS = {"labelColor": INK, "labelFontSize": 11, "titleColor": SOFT, "titleFontSize": 11, "titleFontWeight": "normal"}
_THEME = {
    "aria": False,  # the caption describes a figure, and a label on every mark would double the page
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",  # the first comes with vl-convert
    "view": {"stroke": None},
    "axis": _LABELS | {"gridColor": WASH, "domainColor": SOFT, "tickColor": SOFT, "labelLimit": 220},
    "axisQuantitative": {"tickCount": 4},
    "legend": _LABELS | {"orient": "top", "title": None, "labelLimit": 300, "columnPadding": 16, "symbolLimit": 0},
    "header": _LABELS | {"title": None, "labelFontSize": 12, "labelPadding": 4},
    "title": {"color": INK, "fontSize": 12, "fontWeight": "normal"},
    "text": {"color": INK, "fontSize": 11},
    "point": {"filled": True, "opacity": 1, "size": 55},
    "line": {"strokeWidth": 1.6},
}


def svg(chart: Chart) -> str:
    return vl_convert.vegalite_to_svg(chart | {"config": _THEME}, allowed_base_urls=[])


def pdf(drawing: str) -> bytes:
    return vl_convert.svg_to_pdf(drawing)


def png(drawing: str) -> bytes:
    return vl_convert.svg_to_png(drawing, scale=PNG_SCALE)


def data(rows: pd.DataFrame | Iterable[dict[str, Any]]) -> Chart:
    """What is not finite is left out of a chart."""
    return {"data": {"values": json.loads(pd.DataFrame(rows).to_json(orient="records"))}}


def layer(mark: str, encoding: Chart, where: str | None = None, **look: Any) -> Chart:
    """Marks for the rows for which the expression `where` holds."""
    return {"mark": {"type": mark, **look}, "encoding": encoding, "transform": [{"filter": where}] if where else []}


def quantity(field: str, title: str | None = None, scale: Chart | None = None, **axis: Any) -> Chart:
    return {"field": field, "type": "quantitative", "title": title, "scale": scale or {"zero": False}, "axis": axis}


def named(names: Sequence[str | Sequence[str]]) -> Chart:
    """Labels for a field that holds indices into `names`, each a line or several.

    Charts hold indices because Vega mistakes some names, such as `constructor`, for its own. For the same reason the
    labels end in a space.
    """
    lines = [[name] if isinstance(name, str) else name for name in names]
    return {"labelExpr": json.dumps([[f"{printable(line)} " for line in each] for each in lines]) + "[datum.value]"}


def series(field: str, names: Sequence[str], **styles: Sequence[Any]) -> Chart:
    """Encodings with one legend. Colours come with a second style, so that they are never the only clue."""
    columns = max(1, 110 // (max(map(len, names)) + 5))
    legend = named(names) | {"columns": min(columns, len(names))}
    return {
        channel: {
            "field": field,
            "type": "nominal",
            "scale": {"domain": list(range(len(names))), "range": list(islice(cycle(values), len(names)))},
            "legend": legend,
        }
        for channel, values in ({"color": COLOURS} | styles).items()
    }


def panels(titles: Sequence[str | Sequence[str]], layers: list[Chart], width: int, height: int, gap: int = 20) -> Chart:
    """A grid with a panel for each value of the field `panel`, which is an index into `titles`."""
    rows = ceil(len(titles) / max(1, WIDTH // (width + gap)))
    return {
        "facet": {"field": "panel", "type": "ordinal", "header": named(titles) | {"labelLimit": width + gap - 4}},
        "columns": ceil(len(titles) / rows),
        "spacing": gap,
        "spec": {"width": width, "height": height, "layer": layers},
    }
