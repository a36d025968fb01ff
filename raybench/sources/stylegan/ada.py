"""Adaptive discriminator augmentation: the blit, geometric and colour transforms of the ADA paper."""

from math import pi, sqrt
from typing import NamedTuple

import torch
from torch import Tensor, nn

from raybench.sources.stylegan.warp import Warp


class Transforms(NamedTuple):
    """What happens to each image, in this order. Each field is [batch], and 0 changes nothing."""

    flip: Tensor
    """0 or 1"""
    quarter_turns: Tensor
    jump_x: Tensor
    """A share of the image's size, rounded to whole pixels."""
    jump_y: Tensor
    log2_scale: Tensor
    angle_before: Tensor
    log2_stretch: Tensor
    angle_after: Tensor
    shift_x: Tensor
    """A share of the image's size."""
    shift_y: Tensor
    brightness: Tensor
    log2_contrast: Tensor
    luma_flip: Tensor
    """0 or 1"""
    hue: Tensor
    log2_saturation: Tensor


AUGMENTATION_NOISE = (2, len(Transforms._fields))
"""The standard normal numbers that an image needs: whether each transform happens, and how strongly."""


def choose(noise: Tensor, p: Tensor) -> Transforms:
    """Random transforms from `noise` [batch, *AUGMENTATION_NOISE], each of which happens with probability `p`."""
    uniform = torch.special.ndtr(noise)
    coin, u, n = (Transforms(*numbers.unbind(1)) for numbers in (uniform[:, 0], uniform[:, 1], noise[:, 1]))
    p_angle = 1 - (1 - p).sqrt()  # so that at least one of the two rotations happens with probability p
    return Transforms(
        flip=(coin.flip < p) * u.flip.round(),
        quarter_turns=(coin.quarter_turns < p) * (4 * u.quarter_turns).floor(),
        jump_x=(coin.jump_x < p) * (u.jump_x - 0.5) * 0.25,
        jump_y=(coin.jump_x < p) * (u.jump_y - 0.5) * 0.25,
        log2_scale=(coin.log2_scale < p) * n.log2_scale * 0.2,
        angle_before=(coin.angle_before < p_angle) * (u.angle_before - 0.5) * (2 * pi),
        log2_stretch=(coin.log2_stretch < p) * n.log2_stretch * 0.2,
        angle_after=(coin.angle_after < p_angle) * (u.angle_after - 0.5) * (2 * pi),
        shift_x=(coin.shift_x < p) * n.shift_x * 0.125,
        shift_y=(coin.shift_x < p) * n.shift_y * 0.125,
        brightness=(coin.brightness < p) * n.brightness * 0.2,
        log2_contrast=(coin.log2_contrast < p) * n.log2_contrast * 0.5,
        luma_flip=(coin.luma_flip < p) * u.luma_flip.round(),
        hue=(coin.hue < p) * (u.hue - 0.5) * (2 * pi),
        log2_saturation=(coin.log2_saturation < p) * n.log2_saturation,
    )


class Augment(nn.Module):
    """Applies `Transforms` to images [batch, size, size, channel], differentiably."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.warp = Warp(size)

    def forward(self, images: Tensor, transforms: Transforms) -> Tensor:
        x = self.warp(images.permute(0, 3, 1, 2), _source(transforms, self.warp.size))
        return _recolour(x, transforms).permute(0, 2, 3, 1)


def _source(t: Transforms, size: int) -> Tensor:
    """[batch, 2, 3]: where each pixel comes from. It undoes the geometric transforms, last first."""
    zero, one = torch.zeros_like(t.flip), torch.ones_like(t.flip)
    # Coefficients of the output pixel's (x, y, 1), each [3, batch].
    x, y = torch.stack([one, zero, -size * t.shift_x]), torch.stack([zero, one, -size * t.shift_y])
    x, y = _rotate(x, y, -t.angle_after)
    x, y = _rotate(x / t.log2_stretch.exp2(), y * t.log2_stretch.exp2(), -t.angle_before)
    x, y = x / t.log2_scale.exp2(), y / t.log2_scale.exp2()
    x[2] -= (size * t.jump_x).round()
    y[2] -= (size * t.jump_y).round()
    x, y = _rotate(x, y, -pi / 2 * t.quarter_turns)
    return torch.stack([x * (1 - 2 * t.flip), y]).permute(2, 0, 1)


def _rotate(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = angle.cos(), angle.sin()
    return cos * x - sin * y, sin * x + cos * y


def _recolour(x: Tensor, t: Transforms) -> Tensor:
    """The colour transforms of `x` [batch, channel, size, size], as changes of its luma and its chroma."""
    brightness, contrast, sign, hue, saturation = (
        amount.view(-1, 1, 1, 1)
        for amount in (
            t.brightness,
            t.log2_contrast.exp2(),
            1 - 2 * t.luma_flip,
            t.hue,
            t.log2_saturation.exp2(),
        )
    )
    if x.shape[1] == 1:
        return (x + brightness) * (contrast * sign)
    luma = x.mean(1, keepdim=True)
    across = (x.roll(1, 1) - x.roll(-1, 1)) / sqrt(3)  # the cross product of the grey axis with x
    chroma = hue.cos() * (x - luma) + hue.sin() * across
    return contrast * (sign * (luma + brightness) + saturation * chroma)
