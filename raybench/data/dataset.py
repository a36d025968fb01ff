"""A data set once it is prepared."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from raybench.data.scale import Scale
from raybench.data.settings import DataVariant, View
from raybench.results.notes import Note
from raybench.storage.pack import Pack


@dataclass(frozen=True)
class PreparedSplits:
    """The real images of one data variant. It names no file."""

    view: View
    fraction: float
    train: Pack
    val: Pack
    tests: dict[str, Pack]
    """`test`, and the external sets."""
    masks: dict[str, Pack]
    """For each test set whose masks are known, those masks in this view, as 0 or 255."""
    fold: int | None = None
    replicate: int | None = None

    @property
    def variant(self) -> DataVariant:
        return DataVariant(self.view, self.fraction, self.fold, self.replicate)

    @property
    def packs(self) -> list[Pack]:
        return [self.train, self.val, *self.tests.values(), *self.masks.values()]


@dataclass(frozen=True)
class Audit:
    """What was read, as tables. A split's rows of `samples` are in the order of its packs."""

    samples: pd.DataFrame
    duplicates: pd.DataFrame
    shortcuts: pd.DataFrame
    notes: list[Note]
    """What a reader of the results should know about the data."""


@dataclass(frozen=True)
class Dataset:
    audit: Audit
    classes: tuple[str, ...]
    splits: tuple[PreparedSplits, ...]
    """The first has the whole training set (of the first fold), in the data's own view."""
    thumbnails: Pack
    """Those of all images, uncropped: label 0 in training, and 1 if held out."""
    marks: Pack | None
    """Some crops with annotation marks (label 1) and without (0), to check by eye."""
    scale: Scale
    """How images with more than 8 bits were scaled."""


def by_variant(splits: Iterable[PreparedSplits]) -> dict[DataVariant, PreparedSplits]:
    return {each.variant: each for each in splits}
