"""Sheets of images, and the section that shows real and added ones."""

from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO

from PIL import Image

from raybench.report import charts, wording
from raybench.report.blocks import LONG, Block, Figure, folded
from raybench.report.charts import layer
from raybench.report.overview import Overview
from raybench.results.loading import Picture

NARROW, WIDE = 376, 900
"""Two sheets fit the page side by side, or one."""
LOSSLESS = 100_000
"""The bytes above which a sheet is shown as a JPEG. Forty sheets of X-rays would otherwise fill 20 MB."""
OPEN = 4
"""The sheets that are shown before the rest are folded."""

_CAPTIONS = {
    "real": "Real training images.",
    "source": "Images that this source adds.",
    "nearest": "Generated images, each above its nearest training image.",
    "saliency": "Where the model looks, in right and in wrong predictions.",
    "marks": "Check the annotation marks that were found.",
    "masks": "Check the segmenter's masks.",
}


def sheets(overview: Overview, *kinds: str) -> Iterator[Block]:
    pictures = [picture for picture in overview.results.pictures if picture.kind in kinds]
    figures = [
        Figure(
            f"{picture.kind} {picture.title.removeprefix(picture.kind)}",
            _CAPTIONS[picture.kind],
            _sheet(picture),
        )
        for picture in pictures
    ]
    shown = OPEN if all(len(picture.rows) <= LONG for picture in pictures) else OPEN // 2
    yield from figures[:shown]
    yield from folded(f"{len(figures) - shown} more", figures[shown:])


def samples(overview: Overview) -> Iterator[Block]:
    yield from sheets(overview, "real", "source")
    yield from folded("Generated images and their nearest real neighbours", sheets(overview, "nearest"))


def _sheet(picture: Picture) -> charts.Chart:
    across, down = Image.open(BytesIO(picture.png)).size
    detailed = picture.kind in ("marks", "masks") or across >= max(WIDE, 2 * down)
    width = max(NARROW, min(across, WIDE)) if detailed else NARROW
    size = {"width": width, "height": round(width * down / across)}
    # Small tiles are enlarged as blocks, so that nothing is shown that the pixels do not hold.
    image = layer("image", {"url": {"field": "url"}}, x=0, y=0, align="left", baseline="top", smooth=across > width)
    image["mark"] |= size
    labels = {"y": {"field": "row", "type": "ordinal", "axis": None}, "x": {"value": -6}, "text": {"field": "label"}}
    layers = [
        image | charts.data([{"url": _address(picture.png)}]),
        layer("text", labels, align="right", limit=140)
        | charts.data({"row": row, "label": wording.printable(label)} for row, label in enumerate(picture.rows)),
    ]
    # Equal room for the labels lines the sheets up on the page.
    room = layer("rect", {}, x=-110, x2=0, y=0, y2=1, color="white") | charts.data([{"row": 0}])
    heading = {"text": wording.printable(picture.title), "limit": width, "frame": "group"}
    return size | {"title": heading, "layer": [room, *layers]}


def _address(png: bytes) -> str:
    if len(png) <= LOSSLESS:
        return f"data:image/png;base64,{b64encode(png).decode()}"
    Image.open(BytesIO(png)).save(jpeg := BytesIO(), "JPEG", quality=90, subsampling=0)
    return f"data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}"
