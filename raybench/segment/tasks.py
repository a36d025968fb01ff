"""Training a segmenter, and predicting masks. Packs are grey and of its size, and masks in them 0 or 255."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raybench.data.segmenter import Segmenter
from raybench.segment.components import SPECK
from raybench.storage.pack import Pack
from raybench.storage.store import Json
from raybench.storage.task import INFERENCE, Cost, Done, Task, TaskContext


@dataclass(frozen=True)
class SegmenterResult:
    dice: float = 0
    held_out: int = 0
    trained: int = 0
    speck: float = SPECK


@dataclass(frozen=True)
class SegmenterTraining(Task[SegmenterResult]):
    """It stores the last step's weights. The held-out pairs choose nothing, so their Dice is a fair estimate."""

    stage = "segmenter"
    segmenter: Segmenter
    images: Pack
    masks: Pack
    held_images: Pack
    held_masks: Pack
    mirror: bool = True
    """Whether training mirrors images."""
    speck: float = SPECK
    """Components below this fraction of a predicted mask's largest are removed."""

    def inputs(self) -> Json:
        pairs = {"images": self.images, "masks": self.masks}
        held_out = {"held_images": self.held_images, "held_masks": self.held_masks}
        usual = self.mirror and self.speck == SPECK  # then left out, so that stored segmenters stay valid
        fitted = {} if usual else {"mirror": self.mirror, "speck": self.speck}
        return {"segmenter": self.segmenter} | pairs | held_out | fitted

    def cost(self) -> Cost:
        return Cost(self.segmenter.steps * self.segmenter.batch_size, ("segmenter",), "generator")

    def run(self, context: TaskContext) -> None:
        from raybench.segment.network import segment
        from raybench.segment.training import train

        weights = train(self, context)
        images, masks = (pack.open(context.store).pixels for pack in (self.held_images, self.held_masks))
        overlap = dice(segment(self.segmenter, weights, images, context.device, self.speck), masks[..., 0] > 0)
        result = SegmenterResult(float(overlap.mean()), len(images), sum(self.images.counts), self.speck)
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
        masks = segment(self.trained.segmenter, weights, pixels, context.device, self.trained.speck)
        self.save(context, Done(), {"masks": np.packbits(masks, axis=-1)})


def two_sided(masks: np.ndarray) -> bool:
    """Whether masks, bool [n, size, size], lie where their mirror images do. Those of the left lung alone do not."""
    coverage = masks.mean(0)
    return bool(np.minimum(coverage, coverage[:, ::-1]).sum() >= coverage.sum() / 2)


def dice(masks: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """2 |A ∩ B| / (|A| + |B|) for each pair of bool [n, size, size]. Two empty masks agree, and get 1."""
    total = masks.sum((1, 2)) + truth.sum((1, 2))
    return np.where(total > 0, 2 * (masks & truth).sum((1, 2)) / total.clip(1), 1)
