"""What the generator and the discriminator share. Feature maps are [batch, height, width, channel].

Weights are stored at unit variance and scaled when used: the equalised learning rate. Leaky ReLU commutes
with a positive factor, so its gain goes into that scale too and costs no pass over the feature maps.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Any, Self, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from raybench.hardware.device import Device
from raybench.sources.stylegan import StyleGAN
from raybench.sources.stylegan.convolution import convolve

SLOPE = 0.2
GAIN = sqrt(2)
CLAMP = 256.0
MAPPING_LR = 0.01
HALF_RESOLUTIONS = 4
"""How many of the highest resolutions run in half precision. The rest are cheap, and more sensitive."""


@dataclass(frozen=True)
class Architecture:
    resolution: int
    channels: int
    classes: int
    width: int
    max_width: int
    latent: int
    half: torch.dtype | None

    @classmethod
    def of(cls, fitted: StyleGAN, channels: int, classes: int, device: Device) -> Self:
        assert fitted.resolution is not None
        sizes = fitted.width, fitted.max_width, fitted.latent
        return cls(fitted.resolution, channels, classes, *sizes, device.half)

    @property
    def resolutions(self) -> list[int]:
        """4, 8, … up to the image's."""
        return [1 << power for power in range(2, self.resolution.bit_length())]

    def features(self, resolution: int) -> int:
        return min(self.width // resolution, self.max_width)

    def cast(self, x: Tensor, resolution: int) -> Tensor:
        """`x` at the precision of the block that works at `resolution`. Layers follow their input's."""
        if self.half is None:
            return x
        is_half = resolution > max(4, self.resolution >> HALF_RESOLUTIONS)
        return x.to(self.half if is_half else torch.float32)


def activate(x: Tensor, limit: float = CLAMP) -> Tensor:
    """Leaky ReLU, then the clamp to ±`limit`. Overwrites `x`."""
    return cast(Tensor, _Activate.apply(x, limit))


class _Activate(torch.autograd.Function):
    """Keeps only its result, and spares the regularisers a second derivative that is zero everywhere."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, limit: float) -> Tensor:
        ctx.limit = limit
        ctx.mark_dirty(x)
        ctx.save_for_backward(F.leaky_relu_(x, SLOPE).clamp_(-limit, limit))
        return x

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None]:
        y = ctx.saved_tensors[0].detach()
        dx = torch.ops.aten.hardtanh_backward(dy, y, -ctx.limit, ctx.limit)
        return torch.ops.aten.leaky_relu_backward(dx, y, SLOPE, True), None


def normalise(x: Tensor) -> Tensor:
    """Each row scaled to a mean square of 1."""
    return x * (x.square().mean(1, keepdim=True) + 1e-8).rsqrt()


class Dense(nn.Module):
    """A fully connected layer, times `gain`, that learns at `lr` times the optimiser's rate."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1, lr: float = 1, bias: float = 0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / lr)
        self.bias = nn.Parameter(torch.full([outputs], bias / lr))
        self.weight_scale, self.bias_scale = gain * lr / sqrt(inputs), gain * lr

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight.T, beta=self.bias_scale, alpha=self.weight_scale)


def mapping(inputs: int, outputs: int, depth: int) -> nn.Sequential:
    layers = nn.Sequential()
    for size in [inputs] + [outputs] * (depth - 1):
        layers.extend([Dense(size, outputs, GAIN, MAPPING_LR), nn.LeakyReLU(SLOPE)])
    return layers


class LowPass(nn.Module):
    """The [1, 3, 3, 1] resampling filter, applied to each channel by itself."""

    kernel: Tensor

    def __init__(self, channels: int, padding: int, stride: int = 1, up: bool = False) -> None:
        super().__init__()
        taps = torch.tensor([1.0, 3.0, 3.0, 1.0]) / (4 if up else 8)  # doubling spreads a pixel over four
        kernel = taps.outer(taps).repeat(channels, 1, 1).unsqueeze(3)
        self.register_buffer("kernel", kernel, persistent=False)
        self.padding, self.stride, self.up = padding, stride, up

    def forward(self, x: Tensor) -> Tensor:
        kernel, transposed = self.kernel.to(x.dtype), self.up and self.stride > 1
        return convolve(x, kernel, stride=self.stride, padding=self.padding, transposed=transposed, groups=len(kernel))
