"""The segmenter's augmentation: framing, exposure, sharpness and burnt-in labels, as differ between hospitals."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def augment(pixels: Tensor, masks: Tensor, seed: int, mirror: bool = True) -> tuple[Tensor, Tensor]:
    """From two uint8 [n, size, size, 1] to float pixels from 0 to 255, and soft masks [n, size, size] from 0 to 1."""
    rng = torch.Generator().manual_seed(seed)  # on the host, so that every device draws the same
    count, size = pixels.shape[:2]

    def uniform(limit: float, *shape: int) -> Tensor:
        return torch.empty(count, *(shape or (1, 1, 1))).uniform_(-limit, limit, generator=rng).to(pixels.device)

    images, targets = pixels.permute(0, 3, 1, 2) / 255, masks.permute(0, 3, 1, 2) / 255

    angle = uniform(math.radians(12), 1)
    flip = uniform(1, 1).sign() if mirror else 1
    rotation = torch.cat([flip * angle.cos(), -angle.sin(), flip * angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
    zoom = (uniform(0.2, 1, 1) + uniform(0.1, 1, 2)).exp()  # of both axes, and of each
    affine = torch.cat([rotation * zoom, uniform(0.15, 2, 1)], dim=2)
    grid = F.affine_grid(affine, list(images.shape), align_corners=False)
    images, targets = F.grid_sample(torch.cat([images, targets], dim=1), grid, align_corners=False).chunk(2, dim=1)

    images = images.lerp(F.avg_pool2d(images, 3, 1, 1, count_include_pad=False), uniform(1))  # sharper or softer
    images = images.clamp(0, 1) ** uniform(0.6).exp()
    images = (images - 0.5) * uniform(0.4).exp() + 0.5 + uniform(0.15)
    images = images + F.interpolate(uniform(0.12, 1, 3, 3), size, mode="bilinear")  # uneven exposure
    images = images + uniform(0.04) * uniform(1, 1, size, size)

    offsets = (torch.linspace(-1, 1, size, device=pixels.device) - uniform(1, 2, 1)).abs()  # [n, axis, size]
    rows, columns = (offsets < uniform(0.12, 2, 1).abs()).unbind(1)
    images = torch.where(rows[:, None, :, None] & columns[:, None, None, :], 0.5 + uniform(1), images)  # a label
    return 255 * images.clamp(0, 1).permute(0, 2, 3, 1), targets[:, 0]
