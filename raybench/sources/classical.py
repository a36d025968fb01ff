"""Real images moved, zoomed and brightened at random, as in Fedoruk et al. (2023)."""

import math
import random
from typing import Any, Literal

import numpy as np
from pydantic import Field

from raybench.sources.duplicate import Duplicate
from raybench.sources.source import Recipe


class Classical(Recipe):
    kind: Literal["classical"] = "classical"
    geometry: float = Field(5, ge=0, le=45)
    """The most rotation in degrees, and the most shift and shear in percent, either way."""
    zoom: float = Field(15, ge=0, le=100)
    """The most magnification in percent."""
    brightness: float = Field(40, ge=0, lt=100)
    """The most that all pixels are scaled up or down, in percent."""
    flip: float | None = Field(None, ge=0, le=100)
    """The percentage of images that are mirrored left to right."""
    noise: float | None = Field(None, ge=0, le=100)
    """The most standard deviation of Gaussian noise, in percent of white."""
    interpolation: Literal["bicubic", "bilinear"] = "bicubic"
    """Bilinear warping removes half of the fine detail, so its images are softer than the test images."""

    def keyed_settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().keyed_settings().items() if value != "bilinear"}

    def draw(self, real: np.ndarray, count: int, seed: int) -> np.ndarray:
        """What albumentations' `Affine`, `MultiplicativeNoise` and `HorizontalFlip` give for this seed, to the bit.

        Drawing all parameters at once avoids their overhead on each image, which is most of their time.
        """
        import cv2

        images, size, light = Duplicate().draw(real, count, seed), real.shape[1], self.brightness / 100
        gains = np.random.default_rng(seed).uniform(1 - light, 1 + light, (count, 1)).astype(np.float32)
        tables = (gains * np.arange(256, dtype=np.float32)).clip(0, 255).astype(np.uint8)
        flags = cv2.INTER_CUBIC if self.interpolation == "bicubic" else cv2.INTER_LINEAR
        for image, matrix, table in zip(images, self._matrices(count, size, seed), tables, strict=True):
            warped = cv2.warpAffine(image, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)
            cv2.LUT(warped, table, dst=image)
        if self.flip:
            mirrored = _uniform(seed, count) < self.flip / 100
            images[mirrored] = images[mirrored, :, ::-1]
        if self.noise:
            from raybench.augment.offline import albumentations

            noise = albumentations.GaussNoise((0, self.noise / 100), per_channel=False, p=1)
            noise.set_random_seed(seed)
            for image in images:
                image[:] = noise(image=image)["image"]
        return images

    def _matrices(self, count: int, size: int, seed: int) -> np.ndarray:
        """[count, 2, 3]: zoom, rotate and shear about the centre, then shift by whole pixels."""
        numbers = _uniform(seed, 7 * count).reshape(count, 7)
        signed, most = 2 * numbers - 1, self.geometry / 100
        shift = np.trunc(signed[:, :2] * most * size)
        shear_x, shear_y = np.tan(-signed[:, 2:4] * math.atan(most)).T
        zoom = 1 + numbers[:, 4] * self.zoom / 100
        angle, one = np.radians(signed[:, 6] * self.geometry), np.ones(count)
        rotation = zoom * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        linear = np.einsum("ijn,jkn->nik", np.array([[one, shear_x], [shear_y, one]]), rotation)
        centre = (size - 1) / 2
        return np.dstack([linear, centre + shift - centre * linear.sum(2)])


def _uniform(seed: int, count: int) -> np.ndarray:
    rng = random.Random(seed)
    return np.array([rng.random() for _ in range(count)])
