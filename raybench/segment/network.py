"""A U-Net (Ronneberger et al., arXiv 1505.04597) whose contracting half is any timm encoder."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from raybench.data.segmenter import Segmenter
from raybench.errors import InputError, first_line
from raybench.hardware.device import Device
from raybench.nn.backbones import Normalise, create
from raybench.nn.inference import infer, to_device
from raybench.nn.settings import Backbone
from raybench.segment.components import SPECK, without_specks

PIXELS_AT_ONCE = 2**24
"""Logits take four times the memory of masks, so only this many are held."""


class UNet(nn.Module):
    """From uint8 [n, size, size, channel] to logits [n, size, size].

    The decoder ends at the encoder's finest feature map and interpolates from there, which suffices for an organ.
    """

    def __init__(self, encoder: Backbone, size: int) -> None:
        super().__init__()
        self.encoder = create(encoder, size, features_only=True)
        self.normalise = Normalise(self.encoder.pretrained_cfg["mean"], self.encoder.pretrained_cfg["std"])
        *skips, channels = self.encoder.feature_info.channels()
        self.decoder = nn.ModuleList()
        for level, skip in reversed(list(enumerate(skips))):
            width = 16 << level
            self.decoder.append(nn.Sequential(*_convolution(channels + skip, width), *_convolution(width, width)))
            channels = width
        self.head = nn.Conv2d(channels, 1, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.encoder(self.normalise(pixels))
        if getattr(self.encoder, "output_fmt", None) == "NHWC":  # Swin and its kin
            features = [each.permute(0, 3, 1, 2) for each in features]
        *skips, x = features
        for block, skip in zip(self.decoder, reversed(skips), strict=True):
            x = block(torch.cat([F.interpolate(x, skip.shape[2:], mode="bilinear"), skip], dim=1))
        logits: Tensor = F.interpolate(self.head(x), pixels.shape[1:3], mode="bilinear")
        return logits[:, 0]


def _convolution(channels: int, width: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)]


def segment(
    segmenter: Segmenter, weights: dict[str, Tensor], pixels: np.ndarray, device: Device, speck: float = SPECK
) -> np.ndarray:
    """bool [n, size, size] for `pixels`, which are uint8 [n, size, size, 1] at the segmenter's size."""
    network = UNet(Backbone(name=segmenter.encoder.name, weights="none"), segmenter.size)
    network.load_state_dict(weights)
    to_device(network, device)
    masks = np.empty(pixels.shape[:3], bool)
    count = PIXELS_AT_ONCE // segmenter.size**2
    for start in range(0, len(pixels), count):
        logits = infer(network, pixels[start : start + count], device).numpy()
        masks[start : start + count] = [without_specks(each > 0, speck) for each in logits]
    return masks


@torch.no_grad()
def check(segmenter: Segmenter) -> None:
    """Refuse an encoder that cannot be had, or that gives no feature maps at the segmenter's size."""
    name, size = segmenter.encoder.name, segmenter.size
    try:
        UNet(segmenter.encoder, size).eval()(torch.zeros(1, size, size, 1, dtype=torch.uint8))
    except InputError:
        raise
    except Exception as error:  # each architecture fails in a way of its own
        raise InputError(f"'{name}' cannot be a segmenter's encoder at {size} px ({first_line(error)})") from None
