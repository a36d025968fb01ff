"""What a classifier's training is given, and what it gives."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from raybench.augment.settings import Transform
from raybench.classify.settings import Train
from raybench.nn.settings import Backbone, patched_size
from raybench.sources.added import AddedImages
from raybench.storage.pack import Pack
from raybench.storage.store import Json, make_key
from raybench.storage.task import Cost

VERSION = 1
"""Raise this when a change of code changes how every classifier trains."""


@dataclass(frozen=True)
class TrainingSpec:
    """All that decides how a classifier's training goes, except where it stops."""

    backbone: Backbone
    train: Train
    real: Pack
    added: tuple[AddedImages, ...]
    val: Pack
    metric: str
    positive: int | None
    seed: int
    steps: int
    """Steps per epoch."""
    transform: Transform | None = None
    added_only: bool = False
    """Whether the real images serve only to make the added ones."""

    @property
    def key(self) -> str:
        """That of its checkpoint."""
        return make_key("course", self)

    def keyed(self) -> Json:
        """An option that is off is left out, so that adding options leaves stored work valid."""
        side = patched_size(self.backbone.name, self.real.size)
        enlarged = side if side != self.real.size else None
        options = {"transform": self.transform, "added_only": self.added_only, "enlarged_to": enlarged}
        return {
            "version": VERSION,
            "backbone": self.backbone,
            "train": self.train,
            "real": self.real,
            "supplies": self.added,
            "val": self.val,
            "metric": self.metric,
            "positive": self.positive,
            "seed": self.seed,
            "steps": self.steps,
        } | {name: value for name, value in options.items() if value}

    def cost(self, images: float) -> Cost:
        """That of training on so many images."""
        train = self.train
        pace = ("classifier", self.backbone.name, train.batch_size, train.head, train.freeze, self.transform)
        return Cost(images, pace, "after" if any(each.source.kimg for each in self.added) else "trial")


def steps_per_epoch(train: Train, whole: int, own: int) -> int:
    """From the images in the whole real training set, and those in a scenario's own, added ones included."""
    images = whole if train.effort == "equal" else own
    return max(math.ceil(images / train.batch_size), math.ceil(train.min_steps / train.epochs))


@dataclass(frozen=True)
class Epoch:
    train_loss: float
    train_accuracy: float
    val_loss: float
    val_accuracy: float
    val_score: float


@dataclass(frozen=True)
class TrainingResult:
    epochs: list[Epoch] = field(default_factory=list)
    kept: int = 0
    """The epoch, from 1, whose validation `score` and `loss` these are."""
    score: float = 0
    loss: float = 0
    lr: float | None = None
    seconds: float = math.nan
    device: str = ""
    host: str = ""
