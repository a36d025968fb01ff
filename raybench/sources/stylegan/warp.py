"""Affine warps without aliasing: double the resolution, sample bilinearly, halve it (ADA, appendix B)."""

from math import sqrt
from typing import Any

import torch
from torch import Tensor, nn

# fmt: off
SYM6 = (
    0.015404109327027373, 0.0034907120842174702, -0.11799011114819057, -0.048311742585633,
    0.4910559419267466, 0.787641141030194, 0.3379294217276218, -0.07263752278646252,
    -0.021060292512300564, 0.04472490177066578, 0.0017677118642428036, -0.007800708325034148,
)
# fmt: on
"""Daubechies's least asymmetric low-pass. It is orthogonal, so halving undoes doubling exactly."""
PEAK = 5
"""Its largest tap, which lies on the pixel. Taking the middle instead would displace mirrored images."""


class Warp(nn.Module):
    """Warps images that are continued for ever by reflection.

    That continuation is periodic. So one period is doubled and coordinates wrap around, which keeps shapes
    static however far a warp reaches. Reflecting and filtering are linear, and are one matrix per axis.
    """

    doubling: Tensor
    halving: Tensor
    fine: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.period = size, 2 * (size - 1)
        pixel = torch.arange(self.period)
        reflection = torch.eye(size)[torch.minimum(pixel, self.period - pixel)]  # [period, size]
        doubling = sqrt(2) * _filter(self.period, 2 * self.period).roll(-PEAK, 1).T @ reflection
        self.register_buffer("doubling", torch.cat([doubling, doubling[:1]]))  # closes the period
        fine = (torch.arange(self.period + len(SYM6)) - PEAK - (size - 1)) / 2  # in pixels from the centre
        self.register_buffer("halving", _filter(size, len(fine)) / sqrt(2))
        self.register_buffer("fine", fine)

    def forward(self, images: Tensor, source: Tensor) -> Tensor:
        """`images` [batch, channel, size, size], with each pixel read from where `source` sends it.

        `source` [batch, 2, 3] acts on (x, y, 1), in pixels from the centre.
        """
        of_x, of_y, offset = (source / self.period)[..., None, None].unbind(2)  # in periods
        offset = offset - 0.25  # the image's centre lies a quarter before the period's
        position = (of_x * self.fine + offset) + of_y * self.fine[:, None]  # [batch, 2, fine, fine]
        grid = position.sub_(position.round()).mul_(2).permute(0, 2, 3, 1)  # wrapped into [−1, 1]
        sampled = _Sample.apply(self.doubling @ (images @ self.doubling.T), grid)
        warped: Tensor = self.halving @ (sampled @ self.halving.T)
        return warped


def _filter(coarse: int, fine: int) -> Tensor:
    """[coarse, fine]: row i holds the filter from column 2i on, wrapping around."""
    taps = torch.tensor(SYM6 + (0.0,) * (fine - len(SYM6)))
    return torch.stack([taps.roll(2 * row) for row in range(coarse)])


_BILINEAR = (0, 0, True)  # ATen's interpolation mode, padding mode and align_corners


class _Sample(torch.autograd.Function):
    """`grid_sample` with the second derivative that R1 needs and that not every PyTorch build has.

    Sampling is linear in the image, so it and its adjoint `_Scatter` are each other's gradient.
    """

    @staticmethod
    def forward(ctx: Any, images: Tensor, grid: Tensor) -> Tensor:
        ctx.grid, ctx.shape = grid, images.shape
        return torch.grid_sampler_2d(images, grid, *_BILINEAR)

    @staticmethod
    def backward(ctx: Any, samples: Tensor) -> tuple[Tensor, None]:
        return _Scatter.apply(samples, ctx.grid, ctx.shape), None


class _Scatter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, samples: Tensor, grid: Tensor, shape: torch.Size) -> Tensor:
        ctx.grid = grid
        blank = samples.new_zeros(()).expand(shape)  # only the grid's gradient would depend on the image
        images: Tensor = torch.ops.aten.grid_sampler_2d_backward(samples, blank, grid, *_BILINEAR, [True, False])[0]
        return images

    @staticmethod
    def backward(ctx: Any, images: Tensor) -> tuple[Tensor, None, None]:
        return _Sample.apply(images, ctx.grid), None, None
