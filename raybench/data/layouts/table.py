"""Label tables: a row for each image, with its path and label, and perhaps its patient, split and mask."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from raybench.data.images import NOBODY
from raybench.data.layouts.columns import USUAL, read_columns
from raybench.data.layouts.listing import ONE_LABEL, File, Listing, check_counts, split_named
from raybench.data.layouts.locate import Locator
from raybench.data.layouts.masks import stem
from raybench.data.layouts.named import list_rows
from raybench.data.spreadsheet import as_text
from raybench.errors import InputError, some
from raybench.results.notes import Note


def list_table(path: Path, ignore: Path | None, columns: Mapping[str, str], labelled: bool) -> Listing:
    """Unless the table must be `labelled`, its labels and splits are taken as they come."""
    table, headers = read_columns(path, columns)
    check_counts(path, images=len(table))
    if labelled and "path" in headers and "label" not in headers:
        _refuse_flags(path, table)
    for role in ("path", "label") if labelled else ("path",):
        if role not in headers:
            raise InputError(
                f"{path} has no {role} column among: {some(list(table.columns))}. "
                f"Head one '{role}', or name it in data.columns.{role}"
            )
    if any(isinstance(cell, bytes | dict) for cell in table[headers["path"]].head(1)):
        raise InputError(f"{path}: '{headers['path']}' holds the images themselves; save them as files, and name those")
    cells = _cells(table, headers)
    for role in ("path", "label", "split") if labelled else ("path",):
        if role in headers and (blank := cells[role] == "").any() and not (role == "split" and blank.all()):
            rows = some([str(row) for row in cells.index[blank]], 5)
            raise InputError(f"{path}: '{headers[role]}' is blank in row {rows}; fill it in, or delete the row")
    splits = {name: split_named(name) for name in cells["split"].unique()}
    if labelled:
        _check_labels(path, cells["label"].drop_duplicates())
        _check_splits(path, cells["split"].drop_duplicates(), headers.get("split"))
    locator, files = Locator(path, ignore), []
    for name, label, patient, spelled, mask in cells.itertuples(index=False):
        split = splits[spelled]
        masks = (locator.find(mask, label, split, mask=True),) if mask else ()
        files.append(File(locator.find(name, label, split), label, split, masks, patient or None))
    used = ", ".join(f"{role} from '{headers[role]}'" for role in USUAL if role in headers)
    return list_rows(
        path, *_relative(locator.folder, files), Note(f"The table was read with the {used}", (path.name,), "reading")
    )


def read_patients(path: Path) -> dict[str, str]:
    """The patient of each file's name without its extension. Empty if the table is about something else."""
    cells = _cells(*read_columns(path, {"label": "", "split": "", "mask": ""}))
    names = (stem(re.split(r"[/\\]", name)[-1]) for name in cells["path"])
    return {name: patient for name, patient in zip(names, cells["patient"], strict=True) if name and patient}


def _cells(table: pd.DataFrame, headers: dict[str, str]) -> pd.DataFrame:
    """A column of text for every role."""
    columns = {role: list(map(as_text, table[headers[role]])) if role in headers else "" for role in USUAL}
    columns["patient"] = ["" if NOBODY.fullmatch(name) else name for name in columns["patient"]] or ""
    return pd.DataFrame(columns, index=table.index, dtype=object)


def _refuse_flags(path: Path, table: pd.DataFrame) -> None:
    flags = {"0", "1", "-1", "0.0", "1.0", "-1.0", "true", "false", "yes", "no"}
    values = {str(name): {as_text(cell).lower() for cell in cells} - {""} for name, cells in table.items()}
    if len(flagged := [name for name, found in values.items() if found and found <= flags]) > 1:
        raise InputError(
            f"{path} has several 0/1 columns ({some(flagged, 5)}) and no label column: {ONE_LABEL}, "
            "or name one of them in data.columns.label"
        )


def _check_labels(path: Path, labels: pd.Series) -> None:
    """`labels` are distinct, and indexed by their first row."""
    known, spellings = set(labels), dict[str, str]()
    for row, label in labels.items():
        parts = {part.strip(" '\"") for part in re.split(r"[,;]", label.strip("[]"))}
        if "|" in label or (len(parts) > 1 and (parts <= known or label.startswith("["))):
            raise InputError(f"{path}: row {row} has the labels '{label}': {ONE_LABEL}")
        first = spellings.setdefault(re.sub(r"\s+|(?<=\d)\.0+$", "", label.casefold()), label)
        if first != label:
            raise InputError(f"{path}: row {row} has the label '{label}' where others have '{first}'; spell them alike")
    check_counts(path, classes=len(labels))


def _check_splits(path: Path, splits: pd.Series, header: str | None) -> None:
    for row, name in splits.items():
        if name and not split_named(name):
            raise InputError(
                f"{path}: '{header}' is '{name}' in row {row}, and must be train, val or test. "
                "If this column is not the split, set data.columns.split to ''"
            )


def _relative(folder: str, files: list[File]) -> tuple[Path, list[File]]:
    """The table's folder, or the nearest above it that holds every file, and the files as seen from there."""
    inside = folder.rstrip("/") + "/"
    outside = {path for file in files for path in (file.path, *file.masks) if not path.startswith(inside)}
    root = posixpath.commonpath([folder, *(posixpath.dirname(path) for path in outside)])
    start = len(root.rstrip("/")) + 1
    moved = [replace(file, path=file.path[start:], masks=tuple(mask[start:] for mask in file.masks)) for file in files]
    return Path(root), moved
