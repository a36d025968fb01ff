"""A network as a study names it."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationInfo, field_validator, model_validator

from raybench.config.settings import Settings, located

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
