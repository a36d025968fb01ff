"""Decoding one image, and cutting a study's view from it."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from raybench.errors import InputError

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
MOST_PIXELS = 80_000_000


def read_image(path: str | Path) -> np.ndarray:
    """An image as a sweep sees it, upright and uint8: [height, width] if grey, else [height, width, 3].

    One with more than 8 bits is scaled from its darkest to its brightest pixel. Transparency is black.
    """
    return np.array(decode(path))


def decode(path: str | Path) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it has more than {MOST_PIXELS:,} pixels")
            if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
                raise ValueError("it is a stack of images")
            ImageOps.exif_transpose(image, in_place=True)
            return _eight_bit(image)
    except UnidentifiedImageError:
        raise InputError(f"{path}: not an image in a known format") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        deep = np.asarray(image, np.float64)
        if not np.isfinite(deep).all():
            raise ValueError("it has pixels that are not numbers")
        return Image.fromarray(((deep - deep.min()) * (255 / (np.ptp(deep) or 1))).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    if image.mode in ("L", "1"):
        return image.convert("L")
    red, green, blue = (image := image.convert("RGB")).split()
    return red if red.tobytes() == green.tobytes() == blue.tobytes() else image


def cut(image: Image.Image, mask: Image.Image | None, size: int, blank: bool) -> np.ndarray | None:
    """The box around `mask`, or else the whole image, as uint8 [size, size, channel]. None if the mask is empty.

    With `blank`, all that lies outside the mask is black. A mask may differ from its image in size.
    """
    box = None
    if mask is not None:
        levels = np.asarray(mask.convert("L"))
        # Label maps count 1, 2, ...; masks saved as pictures are white, perhaps with compression noise.
        mask = Image.fromarray(levels > (127 if levels.max() > 127 else 0))
        if (bounds := mask.getbbox()) is None:
            return None
        left, top, right, bottom = bounds
        across, down = image.width / mask.width, image.height / mask.height
        box = (left * across, top * down, min(right * across, image.width), min(bottom * down, image.height))
        if blank:
            inside = mask.resize(image.size, Image.Resampling.NEAREST)
            image = Image.composite(image, Image.new(image.mode, image.size), inside)
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, box)).reshape(size, size, -1)
