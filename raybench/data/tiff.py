"""TIFF files with signed, floating-point or more than 8-bit values, which Pillow misreads or refuses."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile

from raybench.data.images import VOLUMES, Scan, check_size, failing_as, file_properties, from_array, upright

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it quotes flawed tags


def read_deep_tiff(path: Path) -> Scan | None:
    """None for an ordinary 8-bit image."""
    with path.open("rb") as stream:
        with failing_as("it is not a readable TIFF file"):
            file = TiffFile(stream)
            page = file.pages.first
            size, bits = (int(page.imagewidth), int(page.imagelength)), int(np.max(page.bitspersample))
            stack = page.imagedepth > 1 or any(not other.aspage().is_reduced for other in file.pages[1:3])
        if stack:
            raise ValueError(f"it is a stack of images, and {VOLUMES}")
        check_size(*size)
        if bits <= 8 and page.dtype != np.int8:
            return None
        grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE) and page.samplesperpixel == 1
        if not grey and not (page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel in (3, 4)):
            raise ValueError("its channels are neither grey nor RGB")
        with failing_as("its pixels are damaged"):
            pixels = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # [plane, height, width, interleaved channel]
            pixels = pixels[0, ..., 0] if grey else np.concatenate(list(pixels), axis=2)
            pixels = upright(pixels, int(page.tags.valueof("Orientation", 1)))
    if pixels.dtype.kind == "c":
        raise ValueError("its pixels are complex numbers")
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels = {"u": 2**bits - 1, "i": -1, "f": 1}[pixels.dtype.kind] - pixels
    return Scan(from_array(pixels), file_properties(path, size, "TIFF", "L" if grey else "RGB", bits))
