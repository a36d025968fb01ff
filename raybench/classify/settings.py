"""The `models` and `train` blocks of a study."""

from __future__ import annotations

from typing import Literal

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from raybench.config.searchable import Searchable
from raybench.nn.settings import Backbone


class Train(Searchable):
    unsearchable = ("epochs", "effort", "min_steps", "head", "name", "weights", "label")

    epochs: PositiveInt = 25
    batch_size: int = Field(32, ge=2, le=8192)
    lr: PositiveFloat = 0.001
    optimizer: Literal["adam", "rmsprop"] = "adam"
    head: Literal["linear", "fedoruk"] = "linear"
    """The backbone's own, or that of Fedoruk et al.: flatten → 10 ELU → 20 ELU → classes."""
    effort: Literal["equal", "per-scenario"] = "equal"
    """Whether an epoch is as long as the real training set in every scenario, or grows with what is added."""
    min_steps: NonNegativeInt = 0
    """Epochs are lengthened until a run has this many steps, which small data sets need."""
    patience: PositiveInt | None = None
    """Stop after so many epochs without a better one."""
    class_weights: Literal["balanced"] | None = None
    """Weigh each class's loss by the inverse of its share of the training images, added ones included."""
    mixup: PositiveFloat | None = None
    """Blend pairs of images and their labels, in a proportion drawn from Beta(mixup, mixup)."""


class Model(Backbone, Train):
    """A backbone, with any training settings in which it differs from `train`."""

    label: str | None = None
    """Its name in the results, if not `name`."""

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def backbone(self) -> Backbone:
        return Backbone(name=self.name, weights=self.weights)

    def training(self, shared: Train) -> Train:
        return shared.overridden(self)
