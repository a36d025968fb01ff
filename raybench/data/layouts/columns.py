"""Which column of a label table is which."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import pandas as pd

from raybench.data import patients
from raybench.data.layouts.advice import paste
from raybench.data.layouts.listing import split_named
from raybench.data.spreadsheet import as_text, header_key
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
TRUE = {"1", "1.0", "1,0", "true", "yes"}
UNCERTAIN = {"-1", "-1.0", "-1,0"}
FLAGS = {"", "0", "0.0", "0,0", "false", "no"} | TRUE | UNCERTAIN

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
        raise InputError(f"{setting}: there is {problem} '{name}'; {suggest(name, list(table.columns))}")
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
    filled = {str(name): values for name, cells in table.items() if (values := _values(cells, FLAGS.__contains__))}
    return list(filled) if len(filled) > 1 else []


def labels_from_flags(flags: pd.DataFrame) -> list[str]:
    """For each row the headers of its true cells, joined by bars. An uncertain cell (-1) counts as a second label."""
    labels = pd.Series("", flags.index, object)
    for name, column in flags.items():
        cells = texts(column, lower=True)
        if odd := set(cells) - FLAGS:
            raise InputError(f"columns.label: '{name}' should hold 0 or 1, but has '{min(odd)}'")
        marks = dict.fromkeys(TRUE, f"|{name}") | dict.fromkeys(UNCERTAIN, f"|{name}?|uncertain")
        labels += [marks.get(cell, "") for cell in cells]
    return [label[1:] for label in labels]


def texts(cells: pd.Series, lower: bool = False) -> list[str]:
    return [as_text(cell).lower() for cell in cells] if lower else list(map(as_text, cells))


def usual(table: pd.DataFrame, role: str) -> list[str]:
    """The columns whose headers most surely mean a role. A split column is also known by its values."""
    for rank in USUAL[role]:
        if found := alike(table, rank.split()):
            return found
    if role != "split":
        return []
    splits = {str(name): _values(cells, split_named) for name, cells in table.items()}
    return [name for name, values in splits.items() if len(set(map(split_named, values))) > 1]


def _values(cells: pd.Series, allowed: Callable[[str], object]) -> set[str]:
    """A column's distinct values in lower case, or none if one is not `allowed`."""
    for part in (cells.head(20), cells):  # most columns fail at once
        if not all(map(allowed, values := set(texts(part, lower=True)) - {""})):
            return set()
    return values
