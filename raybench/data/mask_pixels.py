"""Which pixels of a mask file are inside. All of its structures count, whatever their values or colours."""

from __future__ import annotations

import numpy as np
from PIL import Image

MAX_LABELS = 32
"""A mask with more values has been compressed or smoothed, unless they are all low, as those of a label map are."""
NOISE = 1 / 16
"""Compression leaves flat patches of up to this fraction of the highest value in the background."""
FLAT = 0.25
"""A value is a structure's if this fraction of its pixels have it all around them. Edges and noise have not."""


def binary(mask: Image.Image) -> Image.Image:
    """A mask in mode 1."""
    if mask.mode == "1":
        return mask
    levels = np.asarray(mask.convert("L"))
    if mask.mode != "L":  # how far each colour is from the darkest, which need not be black
        colours = np.asarray(mask.convert("RGB"), np.int16)
        if (distances := np.abs(colours - colours.reshape(-1, 3)[levels.argmin()]).max(axis=2)).any():
            levels = distances.astype(np.uint8)
    return Image.fromarray(foreground(levels))


def foreground(levels: np.ndarray) -> np.ndarray:
    """bool [height, width]: all but the background, which has the lowest value."""
    low, high = levels.min(), levels.max()
    if low == high:
        return np.asarray(levels > 0)
    others = np.unique(levels[(levels > low) & (levels < high)]).astype(np.float64)
    span = float(high) - float(low)
    numbered = levels.dtype.kind != "f" and span <= 127
    ringing = len(others) > 0 and others[-1] > high - NOISE * span
    if numbered or (len(others) <= MAX_LABELS and not ringing):
        return np.asarray(levels > low)
    return np.asarray(levels > (float(low) + _faintest_structure(levels, low + NOISE * span, float(high))) / 2)


def looks_like_mask(image: Image.Image) -> bool:
    """Whether it has two to four values, or is black and white but for compression noise and smoothed edges."""
    counts, area = image.convert("L").histogram(), image.width * image.height
    black, white = sum(counts[:9]) / area, sum(counts[-9:]) / area
    return 2 <= len(counts) - counts.count(0) <= 4 or (black + white >= 0.98 and min(black, white) >= 0.005)


def looks_inverted(mask: np.ndarray) -> bool:
    """Whether a mask, bool [height, width], has nearly all of the image's edge and leaves out something within."""
    edge = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    return bool(edge.mean() > 0.75 and not mask[1:-1, 1:-1].all() and mask[1:-1, 1:-1].mean() < edge.mean())


def _faintest_structure(levels: np.ndarray, noise: float, highest: float) -> float:
    """The lowest value above `noise` that fills an area."""
    centre = levels[1:-1, 1:-1]
    neighbours = (levels[:-2, 1:-1], levels[2:, 1:-1], levels[1:-1, :-2], levels[1:-1, 2:])
    faint = (centre > noise) & (centre < highest - noise)
    flat = faint & np.logical_and.reduce([neighbour == centre for neighbour in neighbours])
    values, counts = np.unique(centre[flat], return_counts=True)
    filling = (value for value, count in zip(values, counts, strict=True) if count >= FLAT * (centre == value).sum())
    return float(next(filling, highest))
