"""Finding predicted masks that do not look like those that the segmenter was trained on."""

import numpy as np

from raybench.segment.components import SPECK, component_areas

SMALLER, LARGER = 0.5, 1.5
"""How far a mask's area may go below the examples' smallest and above their largest, as factors."""
WIDER = 0.1
"""How far a mask's centre may lie outside the range of the examples' centres, as a fraction of the image's side."""


def mask_problems(masks: np.ndarray, examples: np.ndarray, speck: float = SPECK) -> list[str | None]:
    """For each of `masks`, why it is implausible beside `examples`, or None. Both are bool [n, size, size]."""
    known = np.array([_measure(example, speck) for example in examples if example.any()]).reshape(-1, 4)
    if not len(known):
        return [None if mask.any() else "empty" for mask in masks]
    # Percentiles, so that a few faulty examples do not excuse everything. Among few examples they are the extremes.
    low, high = np.percentile(known, 1, axis=0, method="lower"), np.percentile(known, 99, axis=0, method="higher")
    return [_problem(_measure(mask, speck), low, high) if mask.any() else "empty" for mask in masks]


def _problem(measures: np.ndarray, low: np.ndarray, high: np.ndarray) -> str | None:
    area, count, centre = measures[0], measures[1], measures[2:]
    if area < SMALLER * low[0]:
        return "far too small"
    if area > LARGER * high[0]:
        return "far too large"
    if count > high[1]:
        return "in too many components"
    if (centre < low[2:] - WIDER).any() or (centre > high[2:] + WIDER).any():
        return "out of place"
    return None


def _measure(mask: np.ndarray, speck: float) -> np.ndarray:
    """Without specks: the fraction of the image that a mask covers, its components, and its centre from 0 to 1."""
    numbers, areas = component_areas(mask)
    kept = np.flatnonzero(areas >= speck) + 1
    pixels = np.argwhere(np.isin(numbers, kept))
    return np.array([len(pixels) / mask.size, len(kept), *pixels.mean(0) / len(mask)])
