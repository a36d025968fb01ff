"""The `data` block of a study."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    ValidationInfo,
    WrapValidator,
    field_validator,
    model_validator,
)

from raybench.config.settings import Located, Many, Replicates, Settings, located
from raybench.data.scale import Window
from raybench.data.segmenter import Segmenter
from raybench.results.tables import CROSS_VALIDATION, MARKED

DETECT = "detect"
View = Literal["full", "crop", "masked"]
"""The whole image, the box around its mask, or that box with all but the mask blacked out."""
PHANTOMS = "<phantoms>"
"""The `path` that stands for generated chest phantoms."""


def _count_or_fraction(size: float) -> float:
    if size <= 0 or (size > 1 and size != int(size)):
        raise ValueError(f"should be a whole number of images per class, or a fraction below 1, not {size:g}")
    return size


SplitSize = Annotated[float, AfterValidator(_count_or_fraction)]


class DataVariant(NamedTuple):
    """Which real images a scenario starts from."""

    view: View
    fraction: float
    fold: int | None = None
    replicate: int | None = None
    """The seed that this subset is for, if each seed has its own."""


class Split(Settings):
    """What is held out of each class, unless the data come with that split."""

    val: SplitSize = 0.15
    test: SplitSize = 0.2
    seed: NonNegativeInt = 0
    reshuffle: bool = False
    """Ignore the split that the data come with."""
    folds: int | None = Field(None, ge=3, le=20)
    """Cross-validate instead of holding out `test`: every patient is tested in one of so many folds."""
    replicates: Replicates = 1
    """Without folds, whether `each` seed trains on a `fraction` subset of its own."""


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _listed(given: Any) -> Any:
    """One value stands for a list of it, and nothing for a blank cell."""
    return ["" if value is None else value for value in (given if isinstance(given, list | tuple) else [given])]


Pattern = Annotated[str, AfterValidator(_compiles)]


class Layout(Settings):
    """How a data set is read, where that cannot be told from its files."""

    columns: dict[Literal["path", "label", "patient", "split", "mask"], str | tuple[str, ...]] = Field({})
    """A label table's headers, where they are not the usual ones. The label may be a list of 0/1 columns."""
    label: Pattern | None = None
    """A regular expression that finds the class in a file's path: its first bracket, or else all of it."""
    classes: dict[str, str | None] = Field({})
    """The study's name for each label that it renames or merges, or nothing to leave that label out."""
    where: dict[str, Annotated[tuple[str, ...], BeforeValidator(_listed)]] = Field({})
    """Keeps the rows that have one of these values in each of these columns."""
    join: Many[Located] = ()
    """Further tables, matched on the image or else on the patient."""

    @model_validator(mode="after")
    def _one_source_each(self) -> Self:
        if lists := [role for role, header in self.columns.items() if role != "label" and not isinstance(header, str)]:
            raise ValueError(f"columns.{lists[0]} should be one header")
        if self.label and self.columns.get("label"):
            raise ValueError("`label` and `columns.label` both give the class; keep one")
        if odd := [name for name in self.classes.values() if name is not None and (not name or "|" in name)]:
            raise ValueError(f"classes: '{odd[0]}' cannot be the name of a class")
        return self


class External(Layout):
    """A further test set."""

    path: Located
    same_ids: bool = True
    """Whether a patient id means the same person as it does in the study's own data."""


class Marks(Settings):
    """Images with annotation marks leave the training set."""

    source: str = DETECT
    """`detect`, or a file that lists them."""
    test: NonNegativeInt = 200
    """How many of each class may join the test set."""

    @field_validator("source")
    @classmethod
    def _located(cls, source: str, info: ValidationInfo) -> str:
        return source if source == DETECT else located(source, info)


def _short_for(key: str) -> BeforeValidator:
    def expand(given: Any) -> Any:
        return {key: given} if isinstance(given, str) else given

    return BeforeValidator(expand)


def _window(given: Any, validate: Callable[[Any], Window]) -> Window:
    with suppress(ValueError):
        if isinstance(window := validate(given), str) or window[0] < window[1]:
            return window
    raise ValueError("should be fitted, image, min-max, or the values of black and white, as in [-1000, 400]")


class Data(Layout):
    path: str = Field(min_length=1)
    subgroups: Many[str] = ()
    """Columns of the label table. The report scores each of their values."""
    size: int = Field(128, ge=8, le=1024)
    view: View = "full"
    colour: bool | None = None
    """By default, colour is kept if at least half of the training images have any."""
    window: Annotated[Window, WrapValidator(_window)] = "fitted"
    """How images with more than 8 bits are scaled."""
    pad: bool = False
    """Keep each image's shape, centred on black, instead of squeezing it to a square."""
    split: Split = Split()
    group: Pattern | None = None
    """A regular expression that finds the patient in a file's path: its first bracket, or else all of it.

    By default patients are inferred from the paths, which a blank turns off.
    """
    exclude: Many[str] = ()
    """Paths to leave out, in which `*` stands for anything."""
    unreadable: Literal["stop", "exclude"] = "stop"
    two_level: Literal["exclude", "keep"] = "exclude"
    """What becomes of images that look like masks, where the others are photographs."""
    external: dict[str, Annotated[External, _short_for("path")]] = Field({})
    marks: Annotated[Marks | None, _short_for("source")] = None
    segmenter: Annotated[Segmenter, _short_for("pairs")] = Segmenter()
    """Draws the masks that a view needs and the data lack."""

    @field_validator("external")
    @classmethod
    def _own_names(cls, sets: dict[str, External]) -> dict[str, External]:
        reserved = ("train", "val", "test", "excluded", MARKED, CROSS_VALIDATION, "")
        if taken := [name for name in sets if name in reserved]:
            raise ValueError(f"'{taken[0]}' cannot be the name of an external set")
        return sets

    @field_validator("path")
    @classmethod
    def _located(cls, path: str, info: ValidationInfo) -> str:
        return path if path == PHANTOMS else located(path, info)
