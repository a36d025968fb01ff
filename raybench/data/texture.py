"""Comparing fine texture without outlines, which different patients share if a mask or a frame draws them."""

from __future__ import annotations

import cv2
import numpy as np

BLACK, WHITE = 8, 250
"""Pixels beyond these levels are background, or saturated."""
FEWEST_PIXELS = 100
"""Fewer pixels than this are no evidence that two thumbnails show one picture."""
SAME_GRAIN = 0.65


def shared_texture(copy: np.ndarray, original: np.ndarray) -> float:
    """The correlation of two grey images' texture, away from black and white. NaN if `original` has none there."""
    reach = 3 if len(original) <= 32 else 5
    shown = (original > BLACK) & (np.maximum(copy, original) < WHITE)
    inside = cv2.erode(shown.astype(np.float32), np.ones((reach, reach), np.uint8))

    def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
        """As if nothing lay outside, so that outlines leave no trace."""
        total, weight = (cv2.GaussianBlur(layer, (0, 0), sigma) for layer in (image * inside, inside))
        return np.asarray(total / (weight + 1e-6))

    def texture(image: np.ndarray) -> np.ndarray:
        band = blurred(image, 0.8) - blurred(image, 1.6)
        # Levelled, so that lettering and edges count no more than faint tissue.
        return np.asarray(band / np.sqrt(blurred(band**2, 3.2) + 1))[inside > 0]

    ours, theirs = texture(copy), texture(original)
    if theirs @ theirs < 1:
        return np.nan
    return float(ours @ theirs / np.sqrt((ours @ ours + 1e-6) * (theirs @ theirs)))


def is_smooth(image: np.ndarray) -> bool:
    """Whether few pixels, away from black and white, differ from what their neighbours predict."""
    return bool(np.count_nonzero(np.abs(_grain(image)[_inside(image, image)]) > 1) < FEWEST_PIXELS)


def same_grain(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two grey images deviate from smoothness in the same direction, pixel by pixel.

    Only signs are correlated, so an outline counts for no more than the pixels that it covers.
    """
    inside = _inside(a, b)
    ours, theirs = np.sign(_grain(a)[inside]), np.sign(_grain(b)[inside])
    return bool(ours @ theirs >= max(FEWEST_PIXELS, SAME_GRAIN * np.sqrt((ours @ ours) * (theirs @ theirs))))


def _grain(image: np.ndarray) -> np.ndarray:
    """The second difference along both axes, scaled so that white noise keeps its standard deviation."""
    kernel = np.array([1, -2, 1], np.float32)
    return np.asarray(cv2.sepFilter2D(image, cv2.CV_32F, kernel, kernel) / 6)


def _inside(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shown = (np.minimum(a, b) > BLACK) & (np.maximum(a, b) < WHITE)
    return np.asarray(cv2.erode(shown.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0)
