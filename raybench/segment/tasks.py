"""The tasks of work on masks. Their packs are grey and of the segmenter's size; masks in packs are 0 or 255."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raybench.data.segmenter import Segmenter
from raybench.storage.pack import Pack
from raybench.storage.task import Task, TaskContext


@dataclass(frozen=True)
class SegmenterTraining(Task):
    """It stores the last step's weights. The held-out pairs choose nothing, so their Dice is a fair estimate."""

    stage = "segmenter"
    segmenter: Segmenter
    images: Pack
    masks: Pack
    held_images: Pack
    held_masks: Pack

    def run(self, worker: TaskContext) -> None:
        from raybench.segment.network import segment
        from raybench.segment.training import train

        weights = train(self, worker)
        images, masks = (pack.open(worker.store).pixels for pack in (self.held_images, self.held_masks))
        overlap = dice(segment(self.segmenter, weights, images, worker.device), masks[..., 0] > 0)
        facts = {"dice": float(overlap.mean()), "held_out": len(images), "trained": sum(self.images.counts)}
        worker.store.write(self.key, facts, weights=weights)
        worker.store.drop_checkpoint(self.key)


@dataclass(frozen=True)
class Segmentation(Task):
    """It stores `masks`: bool [n, size, size], packed into bits along the last axis."""

    stage = "segmentation"
    trained: SegmenterTraining
    images: Pack

    def run(self, worker: TaskContext) -> None:
        from raybench.segment.network import segment

        weights, pixels = worker.store.weights(self.trained.key), self.images.open(worker.store).pixels
        masks = segment(self.trained.segmenter, weights, pixels, worker.device)
        worker.store.write(self.key, {}, {"masks": np.packbits(masks, axis=-1)})


def dice(masks: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """2 |A ∩ B| / (|A| + |B|) for each pair of bool [n, size, size]. Two empty masks agree, and get 1."""
    total = masks.sum((1, 2)) + truth.sum((1, 2))
    return np.where(total > 0, 2 * (masks & truth).sum((1, 2)) / total.clip(1), 1)
