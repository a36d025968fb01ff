"""A network as a study names it."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationInfo, field_validator, model_validator

from raybench.config import plugins
from raybench.config.settings import Settings, located

TORCHVISION = ("alexnet", "googlenet")
"""The backbones that timm lacks, and gets from `nn.classics`."""
VERSIONS: dict[str, int] = {}
"""By architecture, where it is not 1. Raise a backbone's when a change of code changes its results."""


class Backbone(Settings):
    """A network by its timm name. A bare name stands for `{name: ...}`."""

    name: str = Field(min_length=1)
    weights: str = "pretrained"
    """`pretrained`, `none` for random ones, or the path of a file. A plug-in's model defaults to `none`."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = {"name": given}
        if isinstance(given, dict) and "weights" not in given and _plugin_without_weights(str(given.get("name"))):
            return given | {"weights": "none"}
        return given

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

    @property
    def plugin_version(self) -> str | None:
        """The digest of the plug-in file that registered it, if one did."""
        return _plugin_version(self.name)

    def keyed(self) -> dict[str, Any]:
        """A file of weights counts by its content."""
        weights = _digest(self.file, self.file.stat().st_ctime_ns) if self.file else self.weights
        keyed = super().keyed() | {"weights": weights} | self.options
        version = self.plugin_version or VERSIONS.get(self.name.partition(".")[0])
        return keyed | {"version": version} if version else keyed


def patched_size(architecture: str, size: int) -> int:
    """`size`, rounded up to whole patches if the architecture's name has a patch size."""
    patch = re.search(r"patch(\d+)", architecture)
    return size + -size % int(patch[1]) if patch else size


def _plugin_version(name: str) -> str | None:
    function = name.partition(".")[0]
    if function not in plugins.defined():
        return None
    import timm

    return plugins.version(timm.models.model_entrypoint(function)) if timm.is_model(function) else None


def _plugin_without_weights(name: str) -> bool:
    if not _plugin_version(name):
        return False
    import timm

    return not timm.models.is_model_pretrained(name)


@lru_cache
def _digest(file: Path, changed: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
