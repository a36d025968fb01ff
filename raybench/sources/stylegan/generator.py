"""The generator: a mapping to styles, then modulated convolutions with a skip to the image at each size."""

from collections.abc import Sequence
from math import sqrt

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from raybench.sources.stylegan.convolution import convolve
from raybench.sources.stylegan.layers import (
    CLAMP,
    GAIN,
    Architecture,
    Dense,
    LowPass,
    activate,
    mapping,
    normalise,
)


class StyledConv(nn.Module):
    """Modulate, convolve (and double the size if `up`), demodulate, add noise and bias, activate.

    Equations 1 to 3 of StyleGAN2 scale the weights for each image. Scaling the feature maps before and after
    instead is the same, and lets the whole batch share one convolution.
    """

    def __init__(self, inputs: int, outputs: int, latent: int, up: bool) -> None:
        super().__init__()
        self.style = Dense(latent, inputs, bias=1)
        self.weight = nn.Parameter(torch.randn(outputs, 3, 3, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.noise_strength = nn.Parameter(torch.zeros(()))
        self.low_pass = LowPass(outputs, padding=1, up=True) if up else None

    def forward(self, x: Tensor, w: Tensor, noise: Tensor) -> Tensor:
        weight: Tensor = self.weight  # [out, 3, 3, in]
        style = self.style(w)  # [batch, in]
        if x.dtype == torch.float16:  # keeps the sums in range; demodulation cancels both factors
            weight = weight / sqrt(weight[0].numel())
            style = style / style.detach().abs().amax(1, keepdim=True)
        variance = style.square() @ weight.square().sum((1, 2)).T  # [batch, out]
        demodulation = GAIN * (variance + 1e-8).rsqrt()

        x, weight = x * _per_image(style, x), weight.to(x.dtype)
        if self.low_pass is None:
            x = convolve(x, weight, padding=1)
        else:
            x = self.low_pass(convolve(x, weight.transpose(0, 3).contiguous(), stride=2, transposed=True))
        x = x * _per_image(demodulation, x)
        x += (noise * (GAIN * self.noise_strength)).view(*x.shape[:3], 1).to(x.dtype)
        x += (GAIN * self.bias).to(x.dtype)
        return activate(x)


class ToImage(nn.Module):
    """A modulated 1 × 1 convolution without demodulation: one small matrix product per image."""

    def __init__(self, inputs: int, channels: int, latent: int) -> None:
        super().__init__()
        self.style = Dense(latent, inputs, gain=1 / sqrt(inputs), bias=1)
        self.weight = nn.Parameter(torch.randn(channels, inputs))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        weight: Tensor = self.weight * self.style(w)[:, None]  # [batch, channel, in]
        image = x.flatten(1, 2) @ weight.mT.to(x.dtype) + self.bias  # [batch, pixel, channel], float32
        return F.hardtanh(image, -CLAMP, CLAMP).view(*x.shape[:3], -1)


class Generator(nn.Module):
    def __init__(self, net: Architecture) -> None:
        super().__init__()
        self.net = net
        self.embedding = Dense(net.classes, net.latent)
        self.mapping = mapping(2 * net.latent, net.latent, depth=2)
        self.constant = nn.Parameter(torch.randn(1, 4, 4, net.features(4)))
        self.convs, self.to_image = nn.ModuleList(), nn.ModuleList()
        for resolution in net.resolutions:
            features = net.features(resolution)
            if resolution > 4:
                self.convs.append(StyledConv(net.features(resolution // 2), features, net.latent, up=True))
            self.convs.append(StyledConv(features, features, net.latent, up=False))
            self.to_image.append(ToImage(features, net.channels, net.latent))
        self.double_size = LowPass(net.channels, padding=1, stride=2, up=True)
        self.styles = len(self.convs) + 1
        """How many w it takes. Each `ToImage` but the last shares its w with the next convolution."""
        self.noise_sizes = [resolution**2 for resolution in net.resolutions for _ in range(2)][1:]

    def map(self, z: Tensor, classes: Tensor) -> Tensor:
        """w [batch, latent] from z [batch, latent] and one-hot `classes` [batch, class]."""
        w: Tensor = self.mapping(torch.cat([normalise(z), normalise(self.embedding(classes))], dim=1))
        return w

    def forward(self, ws: Sequence[Tensor], noise: Tensor) -> Tensor:
        """Images in about [−1, 1] from one w per style, and `noise` [batch, sum of `noise_sizes`]."""
        noises = noise.split(self.noise_sizes, dim=1)
        x = self.convs[0](self.constant, ws[0], noises[0])
        image: Tensor = self.to_image[0](x, ws[1])
        for block, resolution in enumerate(self.net.resolutions[1:], start=1):
            x = self.net.cast(x, resolution)
            for layer in (2 * block - 1, 2 * block):
                x = self.convs[layer](x, ws[layer], noises[layer])
            image = self.double_size(image) + self.to_image[block](x, ws[2 * block + 1])
        return image


def _per_image(scales: Tensor, x: Tensor) -> Tensor:
    """`scales` [batch, channel], ready to multiply the feature maps `x`."""
    return scales.to(x.dtype).view(len(scales), 1, 1, -1)
