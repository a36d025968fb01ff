"""Real images moved, zoomed and brightened at random, as in Fedoruk et al. (2023)."""

import math
from typing import Literal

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

    def draw(self, real: np.ndarray, count: int, seed: int) -> np.ndarray:
        import cv2

        from raybench.augment.offline import albumentations

        shift, light = self.geometry / 100, self.brightness / 100
        shear = math.degrees(math.atan(shift))
        warp = albumentations.Affine(
            rotate=(-self.geometry, self.geometry),
            translate_percent=(-shift, shift),
            shear=(-shear, shear),
            scale=(1, 1 + self.zoom / 100),
            keep_ratio=True,
            border_mode=cv2.BORDER_REPLICATE,
            p=1,
        )
        brighten = albumentations.MultiplicativeNoise((1 - light, 1 + light), per_channel=False, p=1)
        steps = [warp, brighten]
        if self.flip:
            steps.append(albumentations.HorizontalFlip(p=self.flip / 100))
        if self.noise:
            steps.append(albumentations.GaussNoise((0, self.noise / 100), per_channel=False, p=1))
        transform = albumentations.Compose(steps, seed=seed, strict=True)
        images = Duplicate().draw(real, count, seed)
        for image in images:
            image[:] = transform(image=image)["image"]
        return images
