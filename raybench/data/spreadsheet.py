"""Reading a user's table, as spreadsheets really save it."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from bs4.dammit import UnicodeDammit
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from raybench.errors import InputError, first_line, some
from raybench.stats.arrange import as_name

PARQUET, WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".tab", *WORKBOOKS, *PARQUET)
DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 50
MAX_BYTES = 200_000_000
"""Of any form but Parquet. Cells take some twenty times their size while they are read."""
FAILED_FORMULA = re.compile(r"#(N/A|(REF|VALUE|NUM|NULL|DIV/0)!|NAME\?)")

Rows = list[list[str]]


def read_table(path: Path, headers: Collection[str]) -> pd.DataFrame:
    """The rows below the header, indexed by their number in the file.

    The header, and with it the delimiter or the sheet, is the row with most of `headers`, which are spelled as by
    `header_key`. Cells are trimmed text, so that `NA` and `01` stay what they are. Only Parquet keeps its types.
    """
    suffix = path.suffix.lower()
    form = "Parquet" if suffix in PARQUET else "a workbook" if suffix in WORKBOOKS else "a table of text"
    try:
        if suffix in PARQUET:
            return _parquet(path)
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB; save it as Parquet")
        return _below_header(_workbook(path, headers) if suffix in WORKBOOKS else _delimited(path, headers), headers)
    except (OSError, ValueError, csv.Error, CalamineError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"cannot read {path} as {form}: {cause}") from None


def header_key(name: str) -> str:
    """`Patient ID`, `patient_id` and `PatientId` are one header."""
    return re.sub(r"[\W_]", "", name.casefold())


def as_text(cell: object) -> str:
    """A cell as it is shown, without padding. A missing value is blank, and a list is joined by bars."""
    if isinstance(cell, np.ndarray):
        return "|".join(map(as_text, cell))
    if not isinstance(cell, str):
        return "" if pd.isna(cell) else as_name(cell)
    text = cell.strip() if cell.isascii() else unicodedata.normalize("NFC", cell).strip("\ufeff\u200b").strip()
    return "" if text.startswith("#") and FAILED_FORMULA.fullmatch(text) else text


def texts(cells: Iterable[object]) -> list[str]:
    """`as_text` of each cell."""
    values = cells.tolist() if isinstance(cells, pd.Series) else list(cells)
    known = {cell: as_text(cell) for cell in {cell for cell in values if isinstance(cell, str)}}
    return [known[cell] if isinstance(cell, str) else as_text(cell) for cell in values]


def _parquet(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path)
    table = table.reset_index([name for name in table.index.names if name and name not in table])
    return table.rename(columns=as_text).set_axis(range(1, len(table) + 1))


def _delimited(path: Path, headers: Collection[str]) -> Rows:
    # By its byte-order mark, or else in this order. Detectors that go by statistics misread short UTF-8 files.
    text = UnicodeDammit(path.read_bytes() or b"\n", user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise ValueError("it is not text in a known encoding; save it as UTF-8")

    clean = cache(as_text)  # most cells repeat

    def rows(delimiter: str, text: str) -> Iterator[list[str]]:
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True):
            yield list(map(clean, row))

    top = text[: csv.field_size_limit()]
    delimiter = max(DELIMITERS, key=lambda mark: _header(list(islice(rows(mark, top), MAX_TITLE_ROWS)), headers)[0])
    # A quote that is never closed would take all later rows into its cell, and this last one too.
    *table, last = rows(delimiter, text + "\nend")
    if last != ["end"]:
        raise ValueError(f"a quote in row {len(table) + 1} is never closed")
    return table


def _workbook(path: Path, headers: Collection[str]) -> Rows:
    merges = path.suffix.lower() != ".ods"  # the library cannot tell them there
    with CalamineWorkbook.from_path(path) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: _cells(book.get_sheet_by_name(name, load_merged_cells=merges)) for name in names}
    fits = {name: _header(rows, headers)[0] for name, rows in sheets.items()}
    best = max(fits, key=fits.__getitem__)
    if len(rivals := [name for name in names if fits[name][0] == fits[best][0] > 0]) > 1:
        raise ValueError(f"the sheets {some(rivals)} all hold such a table; keep one, or join them")
    return sheets[best]


def _cells(sheet: CalamineSheet) -> Rows:
    rows = [[as_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged down over several rows, such as one patient's, holds for them all.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _header(rows: Rows, headers: Collection[str]) -> tuple[tuple[int, int], int]:
    """How well the likeliest row fits as the header, and its index."""
    fits = [
        (len({header_key(cell) for cell in row}.intersection(headers)), sum(map(bool, row)))
        for row in rows[:MAX_TITLE_ROWS]
    ]
    best = max(fits, default=(0, 0))
    return best, fits.index(best) if fits else 0


def _below_header(rows: Rows, headers: Collection[str]) -> pd.DataFrame:
    (_, filled), index = _header(rows, headers)
    if not filled:
        raise ValueError("it is empty")
    names, kept = rows[index], {}
    for number, row in enumerate(rows[index + 1 :], index + 2):
        if len(row) > len(names) and any(row[len(names) :]):
            raise ValueError(f"line {number} has more values than the header; quote those that hold the delimiter")
        if any(row) and row != names:  # tables that were joined repeat their header
            kept[number] = row if len(row) == len(names) else (row + [""] * len(names))[: len(names)]
    table = pd.DataFrame(list(kept.values()), index=list(kept), columns=names, dtype=object)
    return table.loc[:, table.columns != ""]
