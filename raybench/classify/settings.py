"""The `models` and `train` blocks of a study."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from raybench.searchable import Searchable
from raybench.settings import Settings, located

TORCHVISION = ("alexnet", "googlenet")
"""The backbones that timm lacks."""


class Backbone(Settings):
    """A network by its timm name. A bare name stands for `{name: ...}`."""

    name: str = Field(min_length=1)
    weights: str = "pretrained"
    """`pretrained`, `none` for random ones, or the path of a file."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @field_validator("weights")
    @classmethod
    def _located(cls, weights: str, info: ValidationInfo) -> str:
        if weights in ("pretrained", "none"):
            return weights
        if not Path(path := located(weights, info)).is_file():
            raise ValueError(f"should be 'pretrained', 'none' or a file, and there is no file {path}")
        return path

    @property
    def file(self) -> Path | None:
        return None if self.weights in ("pretrained", "none") else Path(self.weights)

    @property
    def options(self) -> dict[str, float]:
        """Where it differs from timm's default: VGG has dropout, as Simonyan and Zisserman trained it."""
        return {"drop_rate": 0.5} if re.match(r"vgg\d", self.name) else {}

    def keyed(self) -> dict[str, Any]:
        """A file of weights counts by its content."""
        weights = _digest(self.file, self.file.stat().st_ctime_ns) if self.file else self.weights
        return super().keyed() | {"weights": weights} | self.options


@lru_cache
def _digest(file: Path, changed: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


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
