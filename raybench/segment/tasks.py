"""The tasks of work on masks. Their packs are grey and of the segmenter's size; masks in packs are 0 or 255."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raybench.data.segmenter import Segmenter
from raybench.storage.pack import Pack
from raybench.storage.store import Json
from raybench.storage.task import INFERENCE, Cost, Done, Task, TaskContext


@dataclass(frozen=True)
class SegmenterResult:
    dice: float = 0
    held_out: int = 0
    trained: int = 0


@dataclass(frozen=True)
class SegmenterTraining(Task[SegmenterResult]):
    """It stores the last step's weights. The held-out pairs choose nothing, so their Dice is a fair estimate."""

    stage = "segmenter"
    segmenter: Segmenter
    images: Pack
    masks: Pack
    held_images: Pack
    held_masks: Pack

    def inputs(self) -> Json:
        pairs = {"images": self.images, "masks": self.masks}
        return {"segmenter": self.segmenter, "held_images": self.held_images, "held_masks": self.held_masks} | pairs

    def cost(self) -> Cost:
        return Cost(self.segmenter.steps * self.segmenter.batch_size, ("segmenter",), "generator")

    def run(self, context: TaskContext) -> None:
        from raybench.segment.network import segment
        from raybench.segment.training import train

        weights = train(self, context)
        images, masks = (pack.open(context.store).pixels for pack in (self.held_images, self.held_masks))
        overlap = dice(segment(self.segmenter, weights, images, context.device), masks[..., 0] > 0)
        result = SegmenterResult(float(overlap.mean()), len(images), sum(self.images.counts))
        self.save(context, result, weights=weights)
        context.store.drop_checkpoint(self.key)


@dataclass(frozen=True)
class Segmentation(Task[Done]):
    """It stores `masks`: bool [n, size, size], packed into bits along the last axis."""

    stage = "segmentation"
    trained: SegmenterTraining
    images: Pack

    def inputs(self) -> Json:
        return {"trained": self.trained, "images": self.images}

    def cost(self) -> Cost:
        return Cost(sum(self.images.counts) * INFERENCE, ("segmenter",), "generator")

    def probe(self) -> SegmenterTraining:
        return self.trained

    def run(self, context: TaskContext) -> None:
        from raybench.segment.network import segment

        weights, pixels = context.store.weights(self.trained.key), self.images.open(context.store).pixels
        masks = segment(self.trained.segmenter, weights, pixels, context.device)
        self.save(context, Done(), {"masks": np.packbits(masks, axis=-1)})


def dice(masks: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """2 |A ∩ B| / (|A| + |B|) for each pair of bool [n, size, size]. Two empty masks agree, and get 1."""
    total = masks.sum((1, 2)) + truth.sum((1, 2))
    return np.where(total > 0, 2 * (masks & truth).sum((1, 2)) / total.clip(1), 1)
