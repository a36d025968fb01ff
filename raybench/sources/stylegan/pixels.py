"""Between stored pixels, which are uint8 at the study's size, and the networks' images in [−1, 1]."""

import torch
import torch.nn.functional as F
from torch import Tensor


def from_pixels(pixels: Tensor, resolution: int) -> Tensor:
    return _resize(pixels / 127.5 - 1, resolution)


def to_pixels(images: Tensor, size: int) -> Tensor:
    return ((_resize(images, size) + 1) * 127.5).round().clamp(0, 255).to(torch.uint8)


def _resize(images: Tensor, size: int) -> Tensor:
    """Bicubic, because bilinear resizing would blur generated images enough to tell them from real ones."""
    if images.shape[1] == size:
        return images
    resized: Tensor = F.interpolate(images.permute(0, 3, 1, 2), size, mode="bicubic", antialias=True)
    return resized.permute(0, 2, 3, 1)
