"""The transforms that go by a short name: the groups of Kloska et al. (2023), and TrivialAugment."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torchvision.transforms.v2 import TrivialAugmentWide

from raybench.augment.offline import albumentations as A

BORDER = cv2.BORDER_REPLICATE
PUBLISHED_SIZE = 224
"""The side for which lengths in pixels are given below. They are scaled to other sides."""


def group(name: str, size: int) -> Any:
    """One of the group's members, all being equally likely."""
    return A.OneOf(GROUPS[name](size), p=1)


def _colour(size: int) -> list[Any]:
    jitter = A.ColorJitter(brightness=0.2, contrast=0.2, saturation=0.2, hue=0.05, p=1)
    return [A.RandomGamma(p=1), jitter, A.RandomToneCurve(p=1)]


def _contrast(size: int) -> list[Any]:
    tiles = min(8, max(2, 8 * size // PUBLISHED_SIZE))  # a tile needs enough pixels for a histogram
    return [
        A.CLAHE(tile_grid_size=(tiles, tiles), p=1),
        A.RandomBrightnessContrast(brightness_limit=0.2, contrast_limit=0, p=1),
        A.RandomBrightnessContrast(brightness_limit=0, contrast_limit=0.2, p=1),
        A.Sharpen(p=1),
    ]


def _blur(size: int) -> list[Any]:
    scale = size / PUBLISHED_SIZE

    def kernels(widest: int) -> tuple[int, int]:
        """Odd widths only, as an even one would shift the image."""
        return 3, max(3, (int(widest * scale) - 1) | 1)

    sigmas = tuple(sigma * max(scale, 0.5) for sigma in (0.8, 1.4))  # OpenCV's for widths 3 and 7
    return [
        A.MotionBlur(kernels(5), p=1),
        A.MedianBlur(kernels(3), p=1),
        A.Blur(kernels(4), p=1),
        A.GaussianBlur(kernels(7), sigmas, p=1),
    ]


def _distortion(size: int) -> list[Any]:
    """At its defaults the elastic transform moves no pixel. This one moves them by about 1.5 % of the side."""
    sigma = max(1, size / 16)
    alpha = 0.09 * size * sigma  # blurring leaves uniform noise a deviation of 0.16 / sigma
    elastic = A.ElasticTransform(alpha, sigma, noise_distribution="uniform", border_mode=BORDER, p=1)
    return [elastic, A.OpticalDistortion(border_mode=BORDER, p=1), A.GridDistortion(border_mode=BORDER, p=1)]


class Trivial(A.ImageOnlyTransform):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(p=1)
        self.augment = TrivialAugmentWide()

    def apply(self, img: np.ndarray, **params: Any) -> np.ndarray:
        picture = Image.fromarray(img[..., 0] if img.shape[2] == 1 else img)  # several times faster than a tensor
        with torch.random.fork_rng(devices=[]):  # torchvision draws from the generator that dropout uses
            torch.default_generator.manual_seed(self.py_random.getrandbits(32))
            return np.array(self.augment(picture)).reshape(img.shape)


_KLOSKA: dict[str, Callable[[int], list[Any]]] = {
    "colour": _colour,
    "contrast": _contrast,
    "blur": _blur,
    "distortion": _distortion,
    "rotation": lambda size: [A.Rotate(3, border_mode=BORDER, p=1)],
}
GROUPS = _KLOSKA | {
    "mixed": lambda size: [group(name, size) for name in _KLOSKA],
    "trivial": lambda size: [Trivial()],
}
