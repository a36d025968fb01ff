"""The discriminator: residual blocks down to 4 × 4, then a projection onto a mapping of the class."""

from math import sqrt

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from raybench.sources.stylegan import GROUP
from raybench.sources.stylegan.convolution import convolve
from raybench.sources.stylegan.layers import (
    CLAMP,
    GAIN,
    SLOPE,
    Architecture,
    Dense,
    LowPass,
    activate,
    mapping,
    normalise,
)

BRANCH = sqrt(0.5)
"""The weight of each branch of a residual block, so that their sum keeps its variance."""


class Conv(nn.Module):
    """A 3 × 3 convolution with its bias and activation, times `gain`. With a stride it does not pad."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, gain: float = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, 3, 3, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.stride, self.padding, self.gain = stride, int(stride == 1), gain
        self.scale = GAIN * gain / sqrt(9 * inputs)

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = (self.weight * self.scale).to(x.dtype), (self.bias * (GAIN * self.gain)).to(x.dtype)
        x = convolve(x, weight, bias, stride=self.stride, padding=self.padding)
        return activate(x, CLAMP * self.gain)


class FromImage(nn.Module):
    """A 1 × 1 convolution, as a matrix product: one of a grey image would not come out channels-last."""

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, channels))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, images: Tensor) -> Tensor:
        # A channel of ones carries the bias, which saves a pass over the largest feature maps, each way.
        weight = GAIN * torch.cat([self.weight.T / sqrt(images.shape[3]), self.bias[None]])
        return activate(F.pad(images, (0, 1), value=1) @ weight.to(images.dtype))


class Block(nn.Module):
    """Halves the size."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = Conv(inputs, inputs)
        self.low_pass = LowPass(inputs, padding=2)
        self.down = Conv(inputs, outputs, stride=2, gain=BRANCH)
        self.halve_size = LowPass(inputs, padding=1, stride=2)
        self.skip = nn.Parameter(torch.randn(inputs, outputs))

    def forward(self, x: Tensor) -> Tensor:
        skip: Tensor = self.halve_size(x) @ (self.skip * (BRANCH / sqrt(x.shape[3]))).to(x.dtype)
        return skip.add_(self.down(self.low_pass(self.conv(x))))


class Discriminator(nn.Module):
    every_class: Tensor

    def __init__(self, net: Architecture) -> None:
        super().__init__()
        self.net = net
        last = net.features(4)
        self.from_image = FromImage(net.channels, net.features(net.resolution))
        self.blocks = nn.ModuleList(
            Block(net.features(resolution), net.features(resolution // 2)) for resolution in net.resolutions[:0:-1]
        )
        self.conv = Conv(last + 1, last)
        self.dense = Dense(16 * last, last, GAIN)
        self.out = Dense(last, last, gain=1 / sqrt(last))
        self.embedding = Dense(net.classes, last)
        self.mapping = mapping(last, last, depth=8)
        self.register_buffer("every_class", torch.eye(net.classes), persistent=False)

    def forward(self, images: Tensor, classes: Tensor) -> Tensor:
        """Logits [batch] that `images` are real members of the one-hot `classes` [batch, class]."""
        x = self.from_image(self.net.cast(images, self.net.resolution))
        for block in self.blocks:
            x = block(self.net.cast(x, x.shape[1]))
        x = self.conv(with_deviation(self.net.cast(x, 4)))
        x = self.out(F.leaky_relu(self.dense(x.flatten(1)), SLOPE))
        directions = self.mapping(normalise(self.embedding(self.every_class)))  # once a class, not an image
        return torch.sum(x * (classes @ directions), dim=1)


def with_deviation(x: Tensor) -> Tensor:
    """`x` with one more channel: the mean standard deviation within each image's group.

    A group is consecutive images, so joining batches or sharing one among workers changes no group.
    """
    groups = x.reshape(len(x) // GROUP, GROUP, -1)
    variance = (groups - groups.mean(1, keepdim=True)).square().mean(1)
    deviation = (variance + 1e-8).sqrt().mean(1)  # [group]
    channel = deviation[:, None].expand(-1, GROUP * x.shape[1] * x.shape[2]).reshape(*x.shape[:3], 1)
    return torch.cat([x, channel], dim=3)
