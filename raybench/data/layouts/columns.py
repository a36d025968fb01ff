"""Which column of a label table is which."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from raybench.data.layouts.listing import split_named
from raybench.data.spreadsheet import as_text, header_key, read_table
from raybench.errors import InputError, some, suggest

USUAL = {
    "path": [
        "path filepath imagepath imgpath relativepath fullpath",
        "file filename imagefile imagefilename imagename imgname fname",
        "image images img imageid imgid imageindex",
        "id idcode sampleid name",
    ],
    "label": ["label labels", "class classname classlabel category diagnosis dx finding findings findinglabels target"],
    "patient": [
        "patient patientid patientno patientnumber",
        "subject subjectid participant participantid pid",
        "case caseid lesionid",
    ],
    "split": ["split", "set subset partition datasplit traintest usage"],
    "mask": ["mask masks maskpath maskfile maskfilename maskname", "segmentation segmentationpath"],
}
"""Each role's headers, in ranks from the surest. Two of one rank are ambiguous."""


def read_columns(path: Path, given: Mapping[str, str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """A table, and the header of each role that it has. `given` names headers; a blank one turns its role off."""
    if unknown := sorted(set(given) - set(USUAL)):
        raise InputError(f"data.columns: unknown key '{unknown[0]}'; {suggest(unknown[0], USUAL)}")
    usual = {key for ranks in USUAL.values() for rank in ranks for key in rank.split()}
    table = read_table(path, usual | {header_key(name) for name in given.values() if name})
    names = list(table.columns)
    headers = {role: _given(path, names, role, name) for role, name in given.items() if name}
    free = [name for name in names if name not in headers.values()]
    for role, ranks in USUAL.items():
        found = ([name for name in free if header_key(name) in rank.split()] for rank in ranks)
        if role not in given and (matches := next(filter(None, found), None)):
            headers[role] = _only(path, role, matches)
    return table, headers


def _given(path: Path, names: list[str], role: str, given: str) -> str:
    exact, alike = [name for name in names if name == given], [n for n in names if header_key(n) == header_key(given)]
    if not alike:
        raise InputError(f"data.columns.{role}: {path} has no column '{given}'; {suggest(given, names)}")
    return _only(path, role, exact or alike)


def _only(path: Path, role: str, matches: list[str]) -> str:
    if len(matches) > 1:
        raise InputError(
            f"{path} has several columns that could be the {role}: {some(matches)}. "
            f"Rename all but one, or name it in data.columns.{role}"
        )
    return matches[0]


def split_column(table: pd.DataFrame) -> str | None:
    """The header of the column that gives the split: a usual one, or else any whose values are names of splits."""
    for rank in USUAL["split"]:
        if found := [str(name) for name in table if header_key(str(name)) in rank.split()]:
            break
    else:
        found = [str(name) for name, cells in table.items() if _names_splits(cells)]
    if len(found) > 1:
        raise InputError(f"several columns could be the split: {some(found)}")
    return found[0] if found else None


def _names_splits(cells: pd.Series) -> bool:
    if not all(split_named(text) for cell in cells.head(20) if (text := as_text(cell))):
        return False
    splits = {split_named(text) for cell in cells if (text := as_text(cell))}
    return len(splits) > 1 and None not in splits
