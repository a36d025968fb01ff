"""Transformed batches, made in step with a CPU's training and ahead of a GPU's."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from raybench.augment.augmenter import Augmenter
from raybench.augment.settings import Transform
from raybench.hardware.device import Device
from raybench.storage.pack import Images

MAX_PROCESSES = 6
Order = tuple[np.ndarray, int]
"""The indices of a batch's images, and the seed of their transforms."""


def processes_for(device: Device, cores: int) -> int:
    """For a trial that has so many cores. On a GPU one of them launches the steps; on a CPU it has no others."""
    return 0 if device.torch.type == "cpu" else min(MAX_PROCESSES, max(1, cores - 1))


def feed(
    transform: Transform, parts: Sequence[Images], orders: Iterable[Order], device: Device, processes: int
) -> Generator[Tensor]:
    """uint8 [n, size, size, channel] for each order, on the host. Closing it ends the processes.

    Threads would compete for the GIL with the launching of the step, and for the generator that TrivialAugment uses.
    """
    cv2.setNumThreads(1)  # images are too small to share out, and OpenCV's threads do not survive a fork
    yield from DataLoader(
        _Batches(transform, parts),
        batch_size=None,
        sampler=orders,
        num_workers=processes,
        pin_memory=device.torch.type == "cuda",
        generator=torch.Generator(),  # or it takes a number from the one that dropout uses
    )


class _Batches(Dataset[np.ndarray]):
    def __init__(self, transform: Transform, parts: Sequence[Images]) -> None:
        self.augmenter = Augmenter(transform.steps, parts[0].pixels.shape[1])
        self.parts = [part.pixels for part in parts]
        self.starts = np.cumsum([0, *map(len, self.parts)])

    def __getitem__(self, order: Order) -> np.ndarray:
        indices, seed = order
        parts = np.searchsorted(self.starts, indices, side="right") - 1
        images = [self.parts[part][index - self.starts[part]] for part, index in zip(parts, indices, strict=True)]
        return self.augmenter(np.stack(images), seed)
