"""Finding annotation marks: letters, numbers, arrows and side markers. Devices on or in the patient do not count.

Anatomy is soft, and its edges run on in one direction. A symbol has thin, sharp strokes that end, bend and cross.
"""

from __future__ import annotations

import cv2
import numpy as np

SIZE = 128
WINDOW = 5
"""The side, in pixels, of the square in which strokes must run in two directions."""
QUIET = 1.5
"""Added to a crop's mean response, so that a speck does not stand out merely because the rest is blank."""
MARKED = 3.0
"""The ratio of peak to mean from which a crop is marked. About 8 % of the unmarked tuning crops reach it."""

# Side markers and captions reach into the crop above and beside the shoulders. Elsewhere a peak is more often a device.
_WEIGHT = np.full((SIZE, SIZE), 0.65, np.float32)
_WEIGHT[:56, :12] = _WEIGHT[:56, -12:] = _WEIGHT[:12, :24] = _WEIGHT[:12, -24:] = 1


def mark_score(crop: np.ndarray) -> float:
    """How clearly a uint8 [SIZE, SIZE] crop around the lungs shows a mark. From 1 up it counts as marked."""
    # A median keeps slopes and straight edges, so what it removes is strokes and tips, bright or dark.
    strokes = crop.astype(np.float32) - cv2.medianBlur(crop, 3)
    # The structure tensor's smaller eigenvalue (Shi and Tomasi) is low along a rib or a wire.
    corners = np.sqrt(cv2.cornerMinEigenVal(strokes, WINDOW, borderType=cv2.BORDER_REFLECT).clip(min=0))
    # White symbols have less contrast on bright ground, and bright devices have more on dark lungs.
    corners *= 0.7 + 0.6 / 255 * cv2.blur(crop, (15, 15), borderType=cv2.BORDER_REFLECT)
    return float((corners * _WEIGHT).max() / (corners.mean() + QUIET) / MARKED)
