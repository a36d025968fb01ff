"""The connected pieces of a mask."""

import cv2
import numpy as np

SPECK = 0.05
"""A piece with less than this share of the largest one's area is a speck."""


def components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A map that numbers the pieces from 1, their areas with 0 for a speck, and their centres as x and y."""
    _, numbers, statistics, centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]  # the first is the background
    return numbers, np.where(areas >= SPECK * areas.max(initial=0), areas, 0), centres[1:]


def without_specks(mask: np.ndarray) -> np.ndarray:
    """A speck in a corner would stretch the box around the mask, and let a burnt-in label show through."""
    numbers, areas, _ = components(mask)
    kept: np.ndarray = np.append(False, areas > 0)[numbers]
    return kept
