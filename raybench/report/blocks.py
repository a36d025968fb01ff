"""What a section of the report is made of. All text is plain: the page and each kind of file escape it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

LONG = 12
"""Lists and tables of more rows than this are folded, unless they are the point of their section."""


@dataclass(frozen=True)
class Alert:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Facts:
    """Names and values, which may be nested."""

    values: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Figure:
    name: str
    """What its files are named after."""
    caption: str
    chart: dict[str, Any]
    """In Vega-Lite."""


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    caption: str
    data: pd.DataFrame
    """Tidy and unrounded, for the CSV file."""
    shown: pd.DataFrame
    """Texts under their headings, for the page and LaTeX."""
    names: int = 1
    """How many of the first columns say what a row is."""


@dataclass(frozen=True)
class Fold:
    """Detail that is hidden until the reader asks for it."""

    title: str
    blocks: list[Block]


Block = str | Alert | Bullets | Facts | Figure | Table | Fold
"""A string is a paragraph."""


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    synthetic: bool
    sections: list[Section]


def folded(title: str, blocks: Iterable[Block], when: bool = True) -> list[Block]:
    inside = list(blocks)
    return [Fold(title, inside)] if inside and when else inside


def unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from unfolded(block.blocks) if isinstance(block, Fold) else [block]
