"""The paper's two networks, and images from a snapshot. Images are [n, height, width, channel]; classes are one-hot."""

import numpy as np
import torch
from torch import Tensor, nn

from raybench.hardware.device import Device
from raybench.sources.cgan import CGAN, GROUP, STRIDE
from raybench.sources.generative.pixels import render

FILTERS = (5, 10, 20, 40)
"""From the image inward. The generator's 40 are not a convolution's but the projected latent's."""


class GhostBatchNorm(nn.BatchNorm2d):
    """Batch norm within each group (Hoffer et al., arXiv 1705.08741), which needs no exchange between workers."""

    def forward(self, input: Tensor) -> Tensor:
        normalise = super().forward
        return torch.cat([normalise(group) for group in input.split(GROUP)]) if self.training else normalise(input)


class Generator(nn.Module):
    def __init__(self, settings: CGAN, channels: int, classes: int) -> None:
        super().__init__()
        (a, b, c, d), side = _sizes(settings)
        self.project = nn.Sequential(
            nn.Linear(settings.latent + classes, side**2 * d), nn.Unflatten(1, (side, side, d))
        )
        self.layers = nn.Sequential(
            *(_up(d, c), GhostBatchNorm(c), nn.ReLU()),
            *(_up(c, b), GhostBatchNorm(b), nn.ReLU()),
            *(_up(b, a), GhostBatchNorm(a), nn.ReLU()),
            *(_up(a, channels, bias=True), nn.Tanh()),
        )
        self.apply(_initialise)

    def forward(self, classes: Tensor, z: Tensor) -> Tensor:
        x = self.project(torch.cat([z, classes], dim=1))
        images: Tensor = self.layers(x.permute(0, 3, 1, 2))
        return images.permute(0, 2, 3, 1)


class Discriminator(nn.Module):
    def __init__(self, settings: CGAN, channels: int, classes: int) -> None:
        super().__init__()
        (a, b, c, d), side = _sizes(settings)
        self.layers = nn.Sequential(
            *(_down(channels, a, bias=True), nn.LeakyReLU(0.2)),
            *(_down(a, b), GhostBatchNorm(b), nn.LeakyReLU(0.2)),
            *(_down(b, c), GhostBatchNorm(c), nn.LeakyReLU(0.2)),
            *(_down(c, d, bias=True), nn.Flatten()),
        )
        self.scores = nn.Linear(side**2 * d, 1 + classes)
        self.apply(_initialise)

    def forward(self, images: Tensor, classes: Tensor) -> Tensor:
        """Logits [n]: a score for all classes plus that of the image's own (Miyato and Koyama, arXiv 1802.05637)."""
        scores: Tensor = self.scores(self.layers(images.permute(0, 3, 1, 2)))
        return scores[:, 0] + (scores[:, 1:] * classes).sum(1)


def _sizes(settings: CGAN) -> tuple[list[int], int]:
    """The numbers of filters, and the pixels a side of the innermost feature maps."""
    assert settings.resolution is not None
    return [settings.width * filters for filters in FILTERS], settings.resolution // STRIDE


def _initialise(layer: nn.Module) -> None:
    """As in DCGAN (Radford et al., arXiv 1511.06434)."""
    if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
        nn.init.normal_(layer.weight, std=0.02)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


# A bias in front of batch norm has no gradient but rounding errors, which Adam would blow up to full steps.
def _up(channels: int, filters: int, bias: bool = False) -> nn.Module:
    return nn.ConvTranspose2d(channels, filters, 5, stride=2, padding=2, output_padding=1, bias=bias)


def _down(channels: int, filters: int, bias: bool = False) -> nn.Module:
    return nn.Conv2d(channels, filters, 5, stride=2, padding=2, bias=bias)


def sample(
    settings: CGAN, weights: dict[str, Tensor], labels: np.ndarray, size: int, seed: int, device: Device
) -> np.ndarray:
    """One image per label. Batch norm uses the snapshot's statistics, so no image depends on another."""
    channels, classes = len(weights["layers.9.bias"]), weights["project.0.weight"].shape[1] - settings.latent
    with torch.random.fork_rng(devices=[]):  # its initial weights must not use up the caller's numbers
        generator = Generator(settings, channels, classes)
    generator.to(device.torch).eval().load_state_dict(weights)
    one_hot = np.eye(classes, dtype=np.float32)[labels]
    return render(generator, one_hot, settings.latent, (size, size, channels), seed, device)
