"""Which column of a label table is which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

import pandas as pd

from raybench.data import patients
from raybench.data.layouts.advice import paste
from raybench.data.layouts.labels import MISSING, loose
from raybench.data.layouts.listing import split_named
from raybench.data.spreadsheet import header_key, texts
from raybench.errors import InputError, some, suggest

USUAL = {
    "path": [
        "path filepath imagepath imgpath relativepath fullpath",
        "file filename imagefile imagefilename imagename imgname fname",
        "image images img imageid imgid imageindex",
        "id idcode sampleid name",
    ],
    "label": [
        "label labels",
        "class classname classlabel category diagnosis dx finding findings findinglabels target",
        "diagnostic level grade pathology",
    ],
    "split": ["split", "set subset partition datasplit traintest usage"],
    "mask": ["mask masks maskpath maskfile maskfilename maskname", "segmentation segmentationpath"],
}
"""Each role's headers, from the surest rank to the least sure. Two of one rank are ambiguous."""
HEADERS = patients.HEADERS | {key for ranks in USUAL.values() for rank in ranks for key in rank.split()}
FLAGS = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0, "-1": -1}
"""The cells of a 0/1 column, as `loose` spells them. -1 means uncertain."""
MIN_FLAGS = 0.8
"""A column with this share of such cells is one of 0 and 1, and its other cells are mistakes."""

Columns = Mapping[str, str | tuple[str, ...]]
"""`data.columns`: the header of each role. A blank one turns its role off."""


def header_of(table: pd.DataFrame, role: str, given: Columns) -> str | None:
    """The column that the study names for a role, or else the one with a usual header."""
    if role in given:
        return named(table, str(given[role]), f"columns.{role}") if given[role] else None
    taken = {header_key(name) for name in given.values() if isinstance(name, str) and role != "patient"}
    free = table.loc[:, [header_key(name) not in taken for name in table]] if taken else table
    found = patients.patient_columns(free) if role == "patient" else usual(free, role)
    if len(found) > 1:
        choices = "\nOr:".join(paste(columns={**given, role: name}) for name in dict.fromkeys(found))
        raise InputError(f"several columns could be the {role}: {some(found)}. Name one:{choices}")
    return found[0] if found else None


def split_column(table: pd.DataFrame) -> str | None:
    """The header of the column that gives the split: a usual one, or else any whose values are names of splits."""
    if len(found := usual(table, "split")) > 1:
        raise InputError(f"several columns could be the split: {some(found)}")
    return found[0] if found else None


def named(table: pd.DataFrame, name: str, setting: str) -> str:
    """The column that a setting names. Case, spaces and punctuation matter only where they tell two apart."""
    found = [header for header in table if header == name] or alike(table, [name])
    if len(found) != 1:
        problem = "several columns" if found else "no column"
        raise InputError(f"{setting}: there is {problem} '{name}'; {suggest(name, filter(str.strip, table.columns))}")
    return str(found[0])


def alike(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    keys = {header_key(name) or name for name in names if name}
    return [header for header in table.columns if (header_key(header) or header) in keys]


def label_columns(table: pd.DataFrame, given: Columns) -> list[str]:
    """The columns that could hold the label, or make it up together."""
    if label := given.get("label"):
        return alike(table, [label] if isinstance(label, str) else label)
    return usual(table, "label") or flag_columns(table)


def flag_columns(table: pd.DataFrame) -> list[str]:
    """The 0/1 columns, if there are several."""
    found = []
    for name, cells in table.items():
        counts = Counter(texts(cells.iloc[:: max(1, len(cells) // 1000)]))
        if not any(counts):  # a rare finding may be blank in all those rows
            counts = Counter(texts(cells))
        filled = sum(count for cell, count in counts.items() if not _is_blank(cell))
        if filled and sum(count for cell, count in counts.items() if loose(cell) in FLAGS) >= MIN_FLAGS * filled:
            found.append(str(name))
    return found if len(found) > 1 else []


def labels_from_flags(flags: pd.DataFrame) -> list[str]:
    """For each row the headers of its true cells, joined by bars. An uncertain cell counts as a second label."""
    labels = [""] * len(flags)
    for name, column in flags.items():
        cells = texts(column)
        values = {cell: 0 if _is_blank(cell) else FLAGS.get(loose(cell)) for cell in dict.fromkeys(cells)}
        if odd := [cell for cell, value in values.items() if value is None]:
            raise InputError(
                f"'{name}' should hold 0 or 1, but has '{odd[0]}' in row {flags.index[cells.index(odd[0])]}"
            )
        marks = {1: f"|{name}", -1: f"|{name}?|uncertain", 0: "", None: ""}
        labels = [label + marks[values[cell]] for label, cell in zip(labels, cells, strict=True)]
    return [label[1:] for label in labels]


def usual(table: pd.DataFrame, role: str) -> list[str]:
    """The columns whose headers most surely mean a role. A split column is also known by its values."""
    for rank in USUAL[role]:
        if found := alike(table, rank.split()):
            return found
    if role != "split":
        return []
    return [str(name) for name, cells in table.items() if _names_splits(cells)]


def _names_splits(cells: pd.Series) -> bool:
    if not all(map(split_named, filter(None, texts(cells.head(20))))):  # most columns fail at once
        return False
    splits = set(map(split_named, set(texts(cells)) - {""}))
    return len(splits) > 1 and None not in splits


def _is_blank(cell: str) -> bool:
    return not cell or MISSING.fullmatch(cell) is not None
