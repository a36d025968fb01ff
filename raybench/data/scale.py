"""Bringing images with more than 8 bits ("deep" images) to 8 bits.

Scaling each image by itself would erase differences of level between images, which may be all that tells the classes
apart. So a study has one scale.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

Range = tuple[float, float]
"""The values that become black and white."""
Window = Literal["fitted", "image", "min-max"] | Range
"""One range fitted on the training images; each image's own, without or with its outliers; or a stated one."""

TAIL = 0.02
"""At most this fraction of the values at either end can be outliers."""
SAMPLED = 20_000
OTHER_UNITS = 12
"""Values this many times larger or smaller than the training images' are taken to be in other units. Between 12 and
16 bits lies a factor of 16."""


@dataclass(frozen=True, eq=False)
class Deep:
    """An image's values before they are scaled."""

    values: np.ndarray
    """[height, width] or [height, width, RGB], of any numeric type."""
    opacity: np.ndarray | None = None
    """[height, width], from 0 to 1. Padding and missing values have 0, and do not count towards a range."""
    inverted: bool = False
    """Whether low values are white."""
    windowed: np.ndarray | None = None
    """The brightness from 0 to 1 through the file's own window, before any inversion."""

    def __post_init__(self) -> None:
        if self.values.dtype.kind == "f" and not np.isfinite(self.values).all():
            raise ValueError("it has pixels that are not numbers")

    @cached_property
    def range(self) -> Range:
        return range_without_outliers(self.visible)

    @property
    def visible(self) -> np.ndarray:
        return self.values if self.opacity is None or not self.opacity.any() else self.values[self.opacity > 0]


@dataclass(frozen=True)
class Fitted:
    """What the deep training images span."""

    low: float
    high: float
    contrast: float
    """The width of one image's range: the 90th percentile."""

    @staticmethod
    def to(ranges: Sequence[Range]) -> Fitted:
        """One odd image, such as one saved at another depth, is an outlier as one pixel is."""
        return Fitted(*range_without_outliers(np.array(ranges)), float(np.quantile(np.diff(ranges), 0.9)))

    def suits(self, own: Range) -> bool:
        """False if an image with this range seems to be in other units, and would be nearly all black or white."""
        (low, high), zero = own, min(0, self.low)
        dim = high - zero < (self.high - zero) / OTHER_UNITS and 0 < high - low < self.contrast / OTHER_UNITS
        return not dim and high - low <= OTHER_UNITS * (self.high - self.low)


@dataclass(frozen=True)
class Scale:
    """A study's `data.window`, and what was fitted for it. Until something is, each image has its own range."""

    window: Window = "fitted"
    fitted: Fitted | None = None

    @property
    def range(self) -> Range | None:
        """The range for all images, if there is one."""
        if not isinstance(self.window, str):
            return self.window
        return (self.fitted.low, self.fitted.high) if self.fitted else None

    def apply(self, deep: Deep) -> np.ndarray:
        """uint8, in the shape of the values. Only a stated range overrules a file's own window."""
        if deep.windowed is not None and isinstance(self.window, str):
            levels = 255 * deep.windowed
        else:
            low, high = self.range or self._own_range(deep)
            levels = np.subtract(deep.values, low, dtype=np.float64) * (255 / (high - low or 1))
        levels = 255 - levels.clip(0, 255).round() if deep.inverted else levels.clip(0, 255)
        if deep.opacity is not None:
            levels *= deep.opacity if levels.ndim == 2 else deep.opacity[..., None]
        return np.asarray(levels.round(), np.uint8)

    def _own_range(self, deep: Deep) -> Range:
        return (float(deep.visible.min()), float(deep.visible.max())) if self.window == "min-max" else deep.range


def range_without_outliers(values: np.ndarray) -> Range:
    """The lowest and highest value, but for a few that lie beyond a gap wider than the range of all the others.

    Clipping at percentiles would also flatten small, bright findings. Their values adjoin those of other tissue, while
    those of a hot pixel or a burnt-in letter do not.
    """
    flat = values.ravel()
    sample = np.sort(flat[:: len(flat) // SAMPLED | 1])
    tail = min(int(np.ceil(TAIL * len(sample))), (len(sample) - 1) // 4)
    low, high = sample[tail], sample[-1 - tail]
    above, below = (np.unique(part).astype(np.float64) for part in (flat[flat > high], flat[flat < low]))
    top = _before_gap(np.append(float(high), above), float(low))
    return -_before_gap(-np.append(below, float(low))[::-1], -top), top


def _before_gap(ascending: np.ndarray, start: float) -> float:
    spans = ascending[:-1] - start
    gaps = np.flatnonzero((np.diff(ascending) > spans) & (spans > 0))
    return float(ascending[gaps[0] if len(gaps) else -1])
