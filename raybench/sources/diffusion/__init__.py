"""A class-conditional diffusion model with classifier-free guidance: its settings."""

from __future__ import annotations

from math import ceil
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from raybench.sources.generator import Generator

if TYPE_CHECKING:
    from torch import Tensor

    from raybench.sources.diffusion.denoiser import Denoiser

GROUPS = 8
"""Of feature maps, in group normalisation."""
SMALLEST, LARGEST = 4, 32
"""The patches a side that the U-Net's last level has at least, and by default its first level at most."""
GUIDED_STEPS = 0.3
"""About this fraction of the sampling steps is guided."""


class Diffusion(Generator):
    sampling = ("guidance", "sampling_steps")

    kind: Literal["diffusion"] = "diffusion"
    resolution: int | None = Field(None, ge=8, le=1024)
    """Pixels a side, rounded up to what the U-Net can halve. By default the images' size."""
    patch: int | None = Field(None, ge=1, le=32)
    """The U-Net takes squares of so many pixels a side as one position."""
    widths: tuple[PositiveInt, ...] = Field((128, 256, 256), min_length=1, max_length=6)
    """The feature maps at each level of the U-Net. Each level has half the side of the one before."""
    blocks: int = Field(2, ge=1, le=8)
    """Residual blocks per level."""
    dropout: float = Field(0.1, ge=0, lt=1)
    batch_size: PositiveInt = 64
    lr: PositiveFloat = 0.0003
    guidance: NonNegativeFloat = 1.5
    """1 samples the class as it was learnt. More makes images more typical of it, and less varied."""
    sampling_steps: int = Field(24, ge=2, le=1000)

    @field_validator("widths")
    @classmethod
    def _whole_groups(cls, widths: tuple[int, ...]) -> tuple[int, ...]:
        if any(width % GROUPS for width in widths):
            raise ValueError(f"must be multiples of {GROUPS}")
        return widths

    @property
    def passes(self) -> int:
        return round(self.sampling_steps * (1 + GUIDED_STEPS * (self.guidance != 1)))

    def for_size(self, size: int) -> Self:
        side = self.resolution or size
        patch = self.patch or ceil(side / LARGEST)
        unit = patch * 2 ** (len(self.widths) - 1)
        return self.model_copy(update={"patch": patch, "resolution": unit * max(SMALLEST, ceil(side / unit))})

    def defaults_for(self, size: int, images: int, on_gpu: bool) -> dict[str, Any]:
        """A step costs less than a GAN's, so it sees more images. A CPU gets a narrow U-Net on 16 × 16 patches."""
        usual, side = super().defaults_for(size, images, on_gpu), self.resolution or size
        if on_gpu:
            return usual | {"kimg": 3 * usual["kimg"], "resolution": side}
        side = self.resolution or min(side, 64)
        network = {"resolution": side, "patch": ceil(side / 16), "widths": (32, 32, 64), "blocks": 1, "dropout": 0.0}
        training = {"kimg": 2 * usual["kimg"], "snapshots": 3, "batch_size": 16, "lr": 0.0015}
        return training | network | {"sampling_steps": 10}

    def network(self, size: int, channels: int, classes: int) -> Denoiser:
        from raybench.sources.diffusion.denoiser import Denoiser

        return Denoiser(self.for_size(size), channels, classes)

    def loss(self, network: Denoiser, images: Tensor, labels: Tensor) -> Tensor:
        return network.loss(images, labels)

    def generate(self, network: Denoiser, labels: Tensor) -> Tensor:
        return network.sample(labels, self.sampling_steps, self.guidance)
