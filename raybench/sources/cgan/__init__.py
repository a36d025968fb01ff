"""The conditional GAN of Loey, Manogaran and Khalifa (Neural Computing and Applications, 2020): its settings."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from raybench.sources.generative.groups import check_groups
from raybench.sources.trained import TrainedSource, Trainer

if TYPE_CHECKING:
    from torch import Tensor

    from raybench.hardware.device import Device
    from raybench.storage.pack import Images

GROUP = 8
"""Consecutive images that batch norm takes its statistics from."""
STRIDE = 16
"""Each network has four layers of stride 2."""


class CGAN(TrainedSource):
    kind: Literal["cgan"] = "cgan"
    kimg: PositiveFloat = 200
    resolution: int | None = Field(None, ge=STRIDE, multiple_of=STRIDE)
    """Pixels a side. By default the smallest that holds the images."""
    width: PositiveInt = 1
    """Multiplies the paper's numbers of filters."""
    latent: PositiveInt = 100
    lr: PositiveFloat = 0.001

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_groups(self.batch_size, GROUP, self.workers or 1)
        return self

    def for_size(self, size: int) -> Self:
        return self.model_copy(update={"resolution": self.resolution or STRIDE * math.ceil(size / STRIDE)})

    def trainer(self, images: Images, classes: int, device: Device) -> Trainer:
        from raybench.sources.cgan.training import CGANTrainer

        return CGANTrainer(self.for_size(images.pixels.shape[1]), images, classes, device)

    def sample(
        self, weights: dict[str, Tensor], labels: np.ndarray, size: int, seed: int, device: Device
    ) -> np.ndarray:
        from raybench.sources.cgan.networks import sample

        return sample(self.for_size(size), weights, labels, size, seed, device)
