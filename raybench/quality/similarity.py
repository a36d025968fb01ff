"""RMSE, SRE and SSIM between all pairs of two sets of images, each uint8 [image, size, size, channel]."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from raybench.errors import InputError
from raybench.hardware.device import Device

WINDOW = 7
AREA = WINDOW**2
C1, C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
MIDDLE = 128
"""Pixels are centred on it, which keeps their products small enough for float32 to sum exactly."""
BLOCK = 100
"""So many images of the first set are compared with the second at a time."""
TILE = {"cpu": 2**17, "cuda": 2**21}
"""Numbers per operation: what stays in a core's cache, or keeps a GPU busy."""
BINS = {"rmse": (400, 1), "sre": (5, np.inf), "ssim": (200, 1)}
"""Each metric's bins per unit, and its greatest value, which belongs to the bin below."""


def all_pairs(a: np.ndarray, b: np.ndarray, device: Device) -> dict[str, np.ndarray]:
    """`rmse`, `sre` and `ssim`, each [len(a), len(b)].

    Pixels count from 0 to 1. SRE is in decibels, with the image of `a` as the signal, and is NaN if the two are
    identical or the signal is black. SSIM is scikit-image's, with its defaults.
    """
    return _errors(a, b, device) | {"ssim": _ssim(a, b, device)}


def histograms(a: np.ndarray, b: np.ndarray | None, device: Device) -> dict[str, dict[str, list[Any]]]:
    """Each metric's `bin_low`, `bin_high` and `count`, without empty bins. Every call cuts bins at the same values.

    Without `b`, the pairs are those within `a`, each once.
    """
    if b is None:
        matrices = _errors(a, a, device) | {"ssim": _ssim(a, None, device)}
        values = {metric: matrix[np.triu_indices(len(a), 1)] for metric, matrix in matrices.items()}
    else:
        values = all_pairs(a, b, device)
    return {metric: _histogram(values[metric], *bins) for metric, bins in BINS.items()}


def _histogram(values: np.ndarray, per_unit: int, greatest: float) -> dict[str, list[Any]]:
    positions = np.floor(values[~np.isnan(values)] * per_unit).clip(max=greatest * per_unit - 1)
    bins, counts = np.unique(positions, return_counts=True)
    low, high = bins / per_unit, (bins + 1) / per_unit
    return {"bin_low": low.tolist(), "bin_high": high.tolist(), "count": counts.tolist()}


def _errors(a: np.ndarray, b: np.ndarray, device: Device) -> dict[str, np.ndarray]:
    if a.shape[1:] != b.shape[1:] or min(a.shape[1:3]) < WINDOW:
        raise InputError(f"images must have one shape, of {WINDOW} px or more, not {a.shape[1:]} and {b.shape[1:]}")
    squares = torch.zeros(len(a), len(b), dtype=torch.float64, device=device.torch)
    for row in range(a.shape[1]):  # whole numbers throughout, so identical images give exactly 0
        x, y = (device.put(images[:, row].astype(np.float64)).flatten(1) for images in (a, b))
        squares.addmm_(x, y.T, alpha=-2).add_(x.square().sum(1, keepdim=True)).add_(y.square().sum(1))
    rmse = np.sqrt(squares.cpu().numpy() / np.prod(a.shape[1:]))
    with np.errstate(divide="ignore", invalid="ignore"):
        sre = 20 * np.log10(a.mean((1, 2, 3))[:, None] / rmse)
    return {"rmse": rmse / 255, "sre": np.where(np.isfinite(sre), sre, np.nan)}


def _ssim(a: np.ndarray, b: np.ndarray | None, device: Device) -> np.ndarray:
    """Mean SSIM. Without `b` it is within `a`, and only the upper triangle is filled."""
    x, y = (_strips(images, device) for images in (a, a if b is None else b))
    total = torch.zeros(x.shape[-1], y.shape[-1], dtype=torch.float64, device=device.torch)
    at_once = max(1, TILE[device.torch.type] // (BLOCK * max(1, *total.shape)))
    for channel_x, channel_y in zip(x, y, strict=True):
        for strips_x, strips_y in zip(channel_x.split(at_once, 1), channel_y.split(at_once, 1), strict=True):
            left, right = _left_factors(strips_x), _right_factors(strips_y)
            for start in range(0, len(a), BLOCK):
                rows, columns = slice(start, start + BLOCK), slice(start if b is None else 0, None)
                total[rows, columns] += _slide([f[..., rows].mT for f in left], [f[..., columns] for f in right])
    windows = (a.shape[1] - WINDOW + 1) * (a.shape[2] - WINDOW + 1) * a.shape[3]
    return np.asarray((total / windows).cpu())


def _strips(images: np.ndarray, device: Device) -> Tensor:
    """[channel, column, strip, row in the strip, image]: the overlapping strips that a window slides along."""
    return device.put(images.transpose(3, 2, 1, 0).copy()).unfold(2, WINDOW, 1).mT


def _slide(left: list[Tensor], right: list[Tensor]) -> Tensor:
    """The sum of SSIM over all windows of some strips, for all pairs of images at once:

        (2·mx·my + C1)·(2·cxy + C2) / ((mx² + my² + C1)·(vx + vy + C2))

    with a window's means m, variances v and covariance c. Each part is a product of two thin matrices, one from each
    set. A window's sum of x·y is kept up to date by adding the column that enters and removing the one that leaves.
    """
    sums, total, numerator, part = left[0].new_zeros(4, *left[0].shape[1:3], right[0].shape[-1])
    moves, *parts = (list(zip(*factors, strict=True)) for factors in zip(left, right, strict=True))
    for move in moves[: WINDOW - 1]:
        sums.baddbmm_(*move)
    for move, centring, luminance, denominator in zip(moves[WINDOW - 1 :], *parts, strict=True):
        torch.baddbmm(sums.baddbmm_(*move), *centring, beta=2 / (AREA - 1), out=numerator)
        numerator *= torch.bmm(*luminance, out=part)
        total.addcdiv_(numerator, torch.bmm(*denominator, out=part))
    return torch.sum(total, 0)


def _left_factors(strips: Tensor) -> list[Tensor]:
    """The first set's matrices for `_slide`, each [position, strip, term, image]."""
    entering, leaving, mean, power, variance = _windows(strips)
    one = torch.ones_like(mean)
    centring = [-2 * AREA / (AREA - 1) * (mean - MIDDLE), C2 * one]
    parts = [entering, -leaving], centring, [2 * mean, C1 * one], [power * variance, power, variance, one]
    return [torch.cat(terms, 2) for terms in parts]


def _right_factors(strips: Tensor) -> list[Tensor]:
    entering, leaving, mean, power, variance = _windows(strips)
    one = torch.ones_like(mean)
    parts = [entering, leaving], [mean - MIDDLE, one], [mean, one], [one, variance, power, power * variance]
    return [torch.cat(terms, 2) for terms in parts]


def _windows(strips: Tensor) -> tuple[Tensor, ...]:
    """The columns that enter and leave a window, then each window's m, m² + C1/2 and v + C2/2."""
    entering = strips.contiguous().float() - MIDDLE
    leaving = pad(entering[:-WINDOW], (0, 0, 0, 0, 0, 0, WINDOW, 0))
    sums, squares = (v.sum(2, keepdim=True).unfold(0, WINDOW, 1).sum(-1).double() for v in (entering, entering**2))
    mean, variance = sums / AREA + MIDDLE, (squares - sums**2 / AREA) / (AREA - 1)
    return entering, leaving, mean.float(), (mean**2 + C1 / 2).float(), (variance + C2 / 2).float()
