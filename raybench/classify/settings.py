"""The `models` and `train` blocks of a study."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from raybench.config.searchable import Searchable
from raybench.nn.settings import Backbone

PLAIN = {
    "weight_decay": 0.0,
    "schedule": "constant",
    "label_smoothing": 0.0,
    "keep": "best",
    "freeze": False,
    "head_init": "random",
}
"""The value at which each of these settings is off. A study of format 2 lacks them, and means these values."""


class Train(Searchable):
    unsearchable = ("epochs", "effort", "min_steps", "head", "name", "weights", "label")

    epochs: PositiveInt = 25
    batch_size: int = Field(32, ge=2, le=8192)
    lr: PositiveFloat | None = None
    """The learning rate, or its peak under a schedule. By default, one that suits the network and optimiser."""
    optimizer: Literal["adamw", "adam", "sgd", "rmsprop"] = "adamw"
    weight_decay: NonNegativeFloat = 0
    """Of weight matrices and filters, not of biases and normalisation layers. Only `adamw` decouples it."""
    schedule: Literal["cosine", "constant"] = "cosine"
    """`cosine` warms the learning rate up over the first tenth of the steps, then lowers it to zero."""
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    keep: Literal["last", "best"] = "last"
    """The epoch whose weights are tested: the last, or the one with the best validation score."""
    freeze: bool = False
    """Train only the head, on the backbone's fixed features."""
    head_init: Literal["zero", "random"] = "zero"
    """How the output layer starts: at zero, or as its network initialises it."""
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

    @model_validator(mode="before")
    @classmethod
    def _early_stopping_keeps_the_best_epoch(cls, given: Any) -> Any:
        return {"keep": "best"} | given if isinstance(given, dict) and given.get("patience") else given

    def keyed(self) -> dict[str, Any]:
        """A setting that is off is left out, so that adding settings leaves stored work valid.

        `effort` and `min_steps` count through the steps per epoch, and `epochs` matters only to a schedule.
        """
        values = self.model_dump(exclude={"effort", "min_steps"}, exclude_none=True)
        if self.schedule == "constant":
            del values["epochs"]
        if self.optimizer == "rmsprop":
            values["optimizer"] = "rmsprop, version 2"
        return {name: value for name, value in values.items() if (name, value) not in PLAIN.items()}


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
