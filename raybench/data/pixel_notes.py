"""What a reader should know about how a study's pixels and masks were read."""

from __future__ import annotations

from collections.abc import Sequence

from raybench.data.inputs import Item
from raybench.data.mask_pixels import looks_inverted
from raybench.data.scale import Scale
from raybench.data.scanning import Scanned
from raybench.data.settings import Data
from raybench.results.notes import Note

LONG = 2
"""The ratio of an image's sides from which squeezing it is reported."""


def pixel_notes(items: Sequence[Item], scans: dict[int, Scanned], scale: Scale, data: Data) -> list[Note]:
    fitted, squeezed = scale.fitted, data.view == "full" and not data.pad
    found = {
        f"images have more than 8 bits, and {_scaling(scale, data)} (see data.window)": [
            index for index, scan in scans.items() if scan.range
        ],
        "images are nearly all black or white on that scale": [
            index for index, scan in scans.items() if fitted and scan.range and not fitted.suits(scan.range)
        ],
        "masks look inverted, as they cover the image's edge and not its middle; they were used as they are": [
            index for index, scan in scans.items() if scan.mask is not None and looks_inverted(scan.mask)
        ],
        "images are over twice as long as they are wide, and were squeezed to a square (see data.pad)": [
            index for index, scan in scans.items() if squeezed and _is_long(scan)
        ],
    }
    return [
        Note(f"{len(indices):,} {text}", tuple(items[index].name for index in indices[:20]), "reading")
        for text, indices in found.items()
        if indices
    ]


def _scaling(scale: Scale, data: Data) -> str:
    if scale.range is None:
        return "each was scaled to its own range"
    shown = f"were scaled from {scale.range[0]:g} to {scale.range[1]:g}"
    images = "all folds' images" if data.split.folds else "the training images"
    return f"{shown}, the range of {images}" if scale.fitted else shown


def _is_long(scan: Scanned) -> bool:
    width, height = float(scan.properties["width"]), float(scan.properties["height"])
    return max(width, height) > LONG * min(width, height)
