"""The connected components of a mask."""

import numpy as np

SPECK = 0.05
"""By default, a component with less than this fraction of the largest one's area is a speck."""


def component_areas(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A map that numbers the components from 1, and their areas as fractions of the largest."""
    from skimage.measure import label  # slow to import, and most studies have no segmenter

    numbers = label(mask)
    areas = np.bincount(numbers.ravel())[1:]
    return numbers, areas / areas.max(initial=1)


def without_specks(mask: np.ndarray, speck: float = SPECK) -> np.ndarray:
    """A speck in a corner would stretch the box around the mask, and let a burnt-in label show through."""
    numbers, areas = component_areas(mask)
    return np.asarray(np.append(False, areas >= speck)[numbers])


def speck_size(examples: np.ndarray) -> float:
    """`SPECK`, or less if most of the masks `examples`, bool [n, size, size], have a component nearly that small."""
    smallest = [component_areas(mask)[1].min(initial=1) for mask in examples]
    return min(SPECK, float(np.median(smallest)) / 2)
