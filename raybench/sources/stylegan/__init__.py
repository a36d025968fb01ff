"""Class-conditional StyleGAN2-ADA (Karras et al., arXiv 1912.04958 and 2006.06676): its settings."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from raybench.sources.generative.groups import check_groups
from raybench.sources.trained import TrainedSource, Trainer

if TYPE_CHECKING:
    from torch import Tensor

    from raybench.hardware.device import Device
    from raybench.storage.pack import Images

GROUP = 4
"""Consecutive images that the discriminator compares with each other."""
SMALLEST = 8
"""The lowest resolution: one doubling of the learned constant."""


class StyleGAN(TrainedSource):
    kind: Literal["stylegan2-ada"] = "stylegan2-ada"
    resolution: int | None = None
    """Pixels a side, a power of two. By default the smallest that holds the images."""
    width: PositiveInt = 16384
    """A layer at r pixels a side has min(width / r, max_width) feature maps."""
    max_width: PositiveInt = 512
    latent: int = Field(512, ge=2)
    """The size of z and of w."""
    lr: PositiveFloat = 0.0025
    gamma: NonNegativeFloat | None = None
    """The weight of the R1 penalty. By default 0.0002 × resolution² / batch_size."""
    ada_target: float = Field(0.6, gt=0, le=1)
    """The mean sign of D(real) above which augmentation grows. 1 keeps it off."""
    ada_kimg: PositiveFloat | None = None
    """How soon the augmentation probability can go from 0 to 1. By default 500, or 60 % of a shorter run."""
    average_kimg: PositiveFloat = 10
    """The half-life of the generator's moving average, which is also kept below 5 % of the images seen."""

    @field_validator("resolution")
    @classmethod
    def _power_of_two(cls, resolution: int | None) -> int | None:
        if resolution is not None and (resolution < SMALLEST or resolution.bit_count() != 1):
            raise ValueError(f"must be a power of two from {SMALLEST} up, such as {_holding(resolution)}")
        return resolution

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_groups(self.batch_size, GROUP, self.workers or 1)
        if self.resolution and self.width < self.resolution:
            raise ValueError(
                f"width {self.width} leaves no feature map at {self.resolution} px, where a layer has "
                f"width / {self.resolution}; {16 * self.resolution} gives it 16"
            )
        return self

    def for_size(self, size: int) -> Self:
        resolution = self.resolution or _holding(size)
        filled = {
            "resolution": resolution,
            "gamma": 0.0002 * resolution**2 / self.batch_size if self.gamma is None else self.gamma,
            "ada_kimg": self.ada_kimg or min(500, 0.6 * self.kimg),
        }
        return self.model_validate(self.model_dump() | filled)

    def defaults_for(self, size: int, images: int, on_gpu: bool) -> dict[str, Any]:
        """The published networks on a GPU, and narrow ones on a CPU."""
        resolution = self.resolution or _holding(size if on_gpu else min(size, 64))
        narrow = {"width": 8 * max(64, resolution), "max_width": 48, "latent": 64, "batch_size": 8, "lr": 0.008}
        networks = {"width": 128 * resolution} if on_gpu else narrow | {"gamma": resolution**2 / 8192}
        return super().defaults_for(size, images, on_gpu) | {"resolution": resolution} | networks

    def trainer(self, images: Images, classes: int, device: Device) -> Trainer:
        from raybench.sources.stylegan.training import StyleGANTrainer

        return StyleGANTrainer(self.for_size(images.pixels.shape[1]), images, classes, device)

    def sample(
        self, weights: dict[str, Tensor], labels: np.ndarray, size: int, seed: int, device: Device
    ) -> np.ndarray:
        from raybench.sources.stylegan.sampling import sample

        return sample(self.for_size(size), weights, labels, size, seed, device)


def _holding(size: int) -> int:
    return max(SMALLEST, 1 << (size - 1).bit_length())
