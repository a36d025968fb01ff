"""The members of the `distortion` group.

albumentations' own spend most of their time on where each pixel comes from: its elastic transform blurs a whole
image of noise. These work that out from a few numbers, and are set in shares of the image's side.
"""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from raybench.augment.offline import albumentations

BORDER = cv2.BORDER_REPLICATE


class Warp(albumentations.ImageOnlyTransform):  # type: ignore[misc]
    def __init__(self, size: int) -> None:
        super().__init__(p=1)
        self.size = size
        self.places = np.dstack(np.meshgrid(*[np.arange(size, dtype=np.float32)] * 2))

    def origins(self) -> np.ndarray:
        """float32 [row, column, 2]: the x and y at which each pixel is read, drawn at random."""
        raise NotImplementedError

    def apply(self, img: np.ndarray, **params: Any) -> np.ndarray:
        warped = cv2.remap(img, self.origins(), None, cv2.INTER_LINEAR, borderMode=BORDER)
        return np.reshape(warped, img.shape)


class Elastic(Warp):
    """Moves the points of a coarse lattice at random, and all between them smoothly."""

    POINTS, DEVIATION = 6, 0.015

    def origins(self) -> np.ndarray:
        moves = self.random_generator.normal(0, self.DEVIATION * self.size, (self.POINTS, self.POINTS, 2))
        smooth = cv2.resize(moves.astype(np.float32), (self.size,) * 2, interpolation=cv2.INTER_CUBIC)
        return cv2.add(self.places, smooth)


class Optical(Warp):
    """A lens's barrel or pincushion: a radius r becomes r·(1 + k·r² + k·r⁴)."""

    LIMIT = 0.05

    def __init__(self, size: int) -> None:
        super().__init__(size)
        outward = self.places - (size - 1) / 2
        squared = np.square(outward / size).sum(2, keepdims=True)
        self.bulge = outward * (squared + squared**2)

    def origins(self) -> np.ndarray:
        return cv2.scaleAdd(self.bulge, self.py_random.uniform(-self.LIMIT, self.LIMIT), self.places)


class Grid(Warp):
    """Stretches or squeezes each band of rows and of columns, keeping the edges in place."""

    BANDS, LIMIT = 5, 0.3

    def origins(self) -> np.ndarray:
        origins = np.empty_like(self.places)
        origins[..., 0], origins[..., 1] = self._axis(), self._axis()[:, None]
        return origins

    def _axis(self) -> np.ndarray:
        widths = self.random_generator.uniform(1 - self.LIMIT, 1 + self.LIMIT, self.BANDS)
        edges = np.append(0, widths.cumsum()) * (self.size - 1) / widths.sum()
        return np.asarray(np.interp(np.linspace(0, self.BANDS, self.size), range(self.BANDS + 1), edges), np.float32)
