"""Between stored pixels, which are uint8 at the study's size, and the networks' images in [−1, 1]."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from raybench.hardware.device import Device

BATCH = 32


def from_pixels(pixels: Tensor, resolution: int) -> Tensor:
    return resize(pixels / 127.5 - 1, resolution)


def to_pixels(images: Tensor, size: int) -> Tensor:
    return ((resize(images, size) + 1) * 127.5).round().clamp(0, 255).to(torch.uint8)


@torch.no_grad()
def render(
    generate: Callable[[Tensor, Tensor], Tensor],
    classes: np.ndarray,
    normals: int,
    shape: tuple[int, int, int],
    seed: int,
    device: Device,
) -> np.ndarray:
    """uint8 [n, *shape]: what `generate` makes of each row of the one-hot `classes`, and so many normal numbers."""
    rng = np.random.default_rng(seed)  # on the host, so that every device makes the same images
    pixels = np.empty((len(classes), *shape), np.uint8)
    for start in range(0, len(classes), BATCH):
        wanted = device.put(classes[start : start + BATCH])
        images = generate(wanted, device.put(rng.standard_normal((len(wanted), normals), np.float32)))
        pixels[start : start + BATCH] = to_pixels(images, shape[0]).cpu().numpy()
    return pixels


def resize(images: Tensor, size: int) -> Tensor:
    """Bicubic, because bilinear resizing would blur generated images enough to tell them from real ones."""
    if images.shape[1] == size:
        return images
    resized: Tensor = F.interpolate(images.permute(0, 3, 1, 2), size, mode="bicubic", antialias=True)
    return resized.permute(0, 2, 3, 1)
