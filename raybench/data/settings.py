"""The `data` block of a study."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, ValidationInfo, field_validator

from raybench.settings import Settings, located

PHANTOMS = "<phantoms>"
"""The `path` that stands for generated chest phantoms."""


def _count_or_fraction(share: float) -> float:
    if share <= 0 or (share > 1 and share != int(share)):
        raise ValueError(f"should be a whole number of images per class, or a fraction below 1, not {share:g}")
    return share


Share = Annotated[float, AfterValidator(_count_or_fraction)]


class Split(Settings):
    """What is held out of each class, unless the data come with that split."""

    val: Share = 0.15
    test: Share = 0.2
    seed: NonNegativeInt = 0


class Data(Settings):
    path: str = Field(min_length=1)
    size: int = Field(128, ge=8, le=1024)
    view: Literal["full", "crop", "masked"] = "full"
    """The whole image, the box around its mask, or that box with all but the mask blacked out."""
    colour: bool | None = None
    """By default, colour is kept if at least half of the training images have any."""
    split: Split = Split()
    group: str | None = None
    """A regular expression that finds the patient in a file's path: its first bracket, or else all of it."""

    @field_validator("path")
    @classmethod
    def _located(cls, path: str, info: ValidationInfo) -> str:
        return path if path == PHANTOMS else located(path, info)

    @field_validator("group")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern
