"""Comparing fine texture without outlines, which different patients share if a mask or a frame draws them."""

from __future__ import annotations

import cv2
import numpy as np

BLACK, WHITE = 8, 250
"""Pixels beyond these levels are background, or saturated."""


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
