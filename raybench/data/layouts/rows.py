"""From a table's rows to files with their label, patient, split, mask and subgroups."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import pandas as pd

from raybench.data.images import VOLUME_SUFFIXES
from raybench.data.layouts import columns
from raybench.data.layouts.advice import MAX_OFFERS, label_offers, paste
from raybench.data.layouts.columns import Columns, header_of, named
from raybench.data.layouts.labels import MISSING, found_in, loose
from raybench.data.layouts.listing import File, Listing, split_in_name, split_named, split_of_folders
from raybench.data.layouts.locate import Locator
from raybench.data.layouts.named import list_rows
from raybench.data.layouts.tables import Rows, Table, open_table
from raybench.data.layouts.tree import counted
from raybench.data.patient_paths import infer_patients
from raybench.data.patients import names_parts, patient_columns, patient_ids
from raybench.data.settings import Data, Layout
from raybench.data.spreadsheet import texts
from raybench.errors import InputError, some, suggest
from raybench.results.notes import Note

MAX_SUBGROUPS = 20
"""More values than this are measurements or identifiers, which must not reach a report."""
MAX_OFFERED_CLASSES = 50
NAME = " "
"""The column that holds each image as its row names it. Headers are trimmed, so no table has one like it."""


@dataclass(frozen=True)
class Reader:
    """Reads rows as a study asks. `beside` are further tables that lie with the images."""

    layout: Layout
    subgroups: tuple[str, ...]
    locator: Locator
    beside: Sequence[Table] = ()
    lists: Sequence[Table] = ()
    """Those that only give a split."""
    labelled: bool = True
    """If not, labels and splits are taken as they come."""

    @property
    def given(self) -> Columns:
        return {str(role): header for role, header in self.layout.columns.items()}

    def list_tables(self, tables: Sequence[Table]) -> Listing:
        """The images of one label table, or of one for each split."""
        source = tables[0].path
        with _about(source):
            rows, notes = self._selected(self._stacked(tables), roles=["patient"])
            labels, label_from = self.labels(rows, tables[0].image)
            files, used = self._files(rows, labels, source)
        root, files = _from_common_folder(source.parent.resolve().as_posix(), files)
        if self.layout.label:
            files = [replace(file, label=found_in(file.path, self.layout.label)) for file in files]
        if self.labelled and "split" not in self.given and not any(file.split for file in files):
            files = _with_folder_splits(files)
        files, caveats = self._whole_patients(files, rows)
        notes += caveats
        used = [f"path from '{tables[0].image}'", *label_from, *used]
        names = (*(table.path.name for table in tables), *rows.joined)
        notes.insert(0, Note(f"The table was read with the {', '.join(used)}", names, "reading"))
        listing = list_rows(source, root, files, notes, self.locator.tree, self.locator.twice)
        twice = [counted("Images that are stored under two names, and counted once", sorted(self.locator.twice))]
        return replace(listing, notes=listing.notes + (twice if self.locator.twice else []))

    def describe(self, listing: Listing) -> Listing:
        """A listing of folders, with what tables say of its images."""
        if not (self.beside or self.lists or self.layout.join or self.layout.where or self.subgroups or self.given):
            return listing
        root = listing.root.resolve().as_posix()
        files = {f"{root}/{file.path}": file for file in listing.files}
        rows = Rows(pd.DataFrame(index=range(len(files))), [[path] for path in files])
        has_split = any(file.split for file in listing.files)
        with _about(listing.root):
            rows, notes = self._selected(rows, roles=["patient"] if has_split else ["patient", "split"])
            described, used = self._files(rows, [""] * len(rows.matches), listing.root)
        if rows.joined:
            text = f"A table beside the images gave the {', '.join(used) or 'columns that the study names'}"
            notes.insert(0, Note(text, rows.joined, "reading"))
        merged = [
            replace(own, patient=own.patient or new.patient, subgroups=new.subgroups, split=own.split or new.split)
            for own, new in ((files[new.path], new) for new in described)
        ]
        merged, caveats = self._whole_patients(merged, rows)
        return replace(listing, files=merged, notes=listing.notes + notes + caveats)

    def _whole_patients(self, files: list[File], rows: Rows) -> tuple[list[File], list[Note]]:
        """Where a table knows only lesions or studies, patients that the paths name take their place."""
        header = header_of(rows.cells, "patient", self.given)
        pattern = self.layout.group if isinstance(self.layout, Data) else None
        if header is None or "patient" in self.given or pattern or not names_parts(header):
            return files, []
        origins = infer_patients([file.path for file in files], [file.label for file in files]).origins
        if set(origins) == {"keyword"} and pattern is None:
            return [replace(file, patient=None) for file in files], []
        text = f"Images are grouped by '{header}', as the data name no patients, so patient leakage is unchecked"
        return files, [Note(text, topic="leakage")]

    def labels(self, rows: Rows, image: str | None) -> tuple[list[str], list[str]]:
        """Each row's label, and where it is from in words."""
        cells, given = rows.cells, self.given.get("label")
        if self.layout.label:
            return [""] * len(cells), ["label from the path"]
        if isinstance(given, tuple):
            flags = [named(cells, name, "columns.label") for name in given]
        elif header := header_of(cells, "label", self.given):
            return texts(cells[header]), [f"label from '{header}'"]
        elif not self.labelled:
            return [""] * len(cells), []
        elif not (flags := columns.flag_columns(cells.drop(columns=image, errors="ignore"))):
            raise InputError(self._no_label(rows))
        labels = columns.labels_from_flags(cells[flags])
        if given is None and not self.layout.classes and any("|" in label for label in labels):
            counts = Counter(labels)
            common = max(flags, key=lambda name: sum(n for label, n in counts.items() if name in label.split("|")))
            values = set(map(loose, texts(cells[common])))
            classes = {"1": common, "0": "other", "": "other", "-1": None}
            classes = {key: name for key, name in classes.items() if key in values}
            raise InputError(
                f"it has several 0/1 columns ({some(flags, 15)}), and a study needs one class for each image.\n"
                f"To tell one finding from the rest:{paste(columns={**self.given, 'label': common}, classes=classes)}"
                f"\nTo keep the images with a single label:{paste(classes={'*|*': None, '': None})}"
            )
        return labels, [f"label from {len(flags)} columns of 0 and 1"]

    def _stacked(self, tables: Sequence[Table]) -> Rows:
        for table in tables:
            if path := self.given.get("path"):
                named(table.cells, str(path), "columns.path")
            if table.image is None:
                raise InputError(
                    f"no column names the images, among: {some(list(table.cells.columns))}. "
                    f"Head one 'path', or name it:{paste(columns={**self.given, 'path': 'HEADER'})}"
                )
            if table.lacks_header:
                raise InputError("it has no header; add a first row such as `path,label`")
            if any(isinstance(cell, bytes | dict) for cell in table.cells[table.image].head(1)):
                raise InputError(f"'{table.image}' holds the images themselves; save them as files, and name those")
        parts = [table.cells.assign(**{NAME: table.names}) for table in tables]
        if len(tables) > 1:
            parts = [part.loc[:, ~part.columns.duplicated()] for part in parts]
            if not all(columns.usual(part, "split") for part in parts):
                parts = [part.assign(split=split_in_name(t.path.stem)) for part, t in zip(parts, tables, strict=True)]
        cells = pd.concat(parts, join="inner") if len(parts) > 1 else parts[0]
        return Rows(cells, [matches for table in tables for matches in table.matches])

    def _selected(self, rows: Rows, roles: list[str]) -> tuple[Rows, list[Note]]:
        """The rows with the columns of other tables, but without those that the study or their files rule out."""
        for path in map(Path, self.layout.join):
            beside = Path(self.locator.root, path.name)
            rows = rows.join(
                open_table(path if path.exists() or not beside.exists() else beside, self.layout, self.locator)
            )
        wanted = [*self.layout.where, *self.subgroups, *(name for name in self.given.values() if isinstance(name, str))]
        for table in self.beside:
            rows = rows.enrich(table, wanted, [role for role in roles if role not in self.given])
        for table in self.lists if "split" not in self.given else ():
            rows = rows.enrich(table, (), ["split"])
        notes = []

        def keep(kept: list[bool], reason: str) -> Rows:
            if not all(kept):
                notes.append(Note(f"Rows left out ({reason}): {kept.count(False):,}", topic="excluded"))
            return rows.only(kept)

        every = rows.cells
        for name, values in self.layout.where.items():
            header = named(every, name, "where")
            present = {loose(cell): cell for cell in set(texts(every[header]))}
            if absent := [value for value in values if loose(value) not in present]:
                raise InputError(f"where: '{header}' is never '{absent[0]}'; {suggest(absent[0], present.values())}")
            allowed = set(map(loose, values))
            verdicts = {cell: loose(cell) in allowed for cell in set(texts(every[header]))}
            rows = keep([verdicts[cell] for cell in texts(rows.cells[header])], f"data.where on '{header}'")
        if NAME in rows.cells:
            volumes = [name.lower().endswith(VOLUME_SUFFIXES) for name in rows.cells[NAME]]
            kept = [bool(matches) or not volume for matches, volume in zip(rows.matches, volumes, strict=True)]
            rows = keep(kept, "they name 3-D volumes that are not there")
        return rows, notes

    def _files(self, rows: Rows, labels: list[str], source: Path) -> tuple[list[File], list[str]]:
        """A file for each row, by its absolute path, and the columns that were used in words."""
        cells, blank = rows.cells, [""] * len(labels)
        headers = {
            role: header for role in ("patient", "split", "mask") if (header := header_of(cells, role, self.given))
        }
        column = {role: texts(cells[header]) for role, header in headers.items()}
        names = list(cells[NAME]) if NAME in cells else blank
        if NAME in cells and "" in names:
            raise InputError(f"no image is named in row {_numbers(cells, names)}; fill it in, or delete the row")
        if self.labelled and "split" in column:
            self._check_splits(cells, column["split"], headers["split"])
        patients = patient_ids(column["patient"]) if "patient" in column else [None] * len(labels)
        subgroups = list(zip(*(self._subgroup(cells, name) for name in self.subgroups), strict=True))
        folder, choose = source.parent.resolve().as_posix(), self.locator.choose
        files = []
        for n, (spelled, mask) in enumerate(zip(column.get("split", blank), column.get("mask", blank), strict=True)):
            label, split = labels[n], split_named(spelled)
            masks = (choose(self.locator.candidates(mask, folder), mask, source, label, split, True),) if mask else ()
            path = choose(rows.matches[n], names[n], source, label, split, False)
            files.append(File(path, label, split, masks, patients[n], subgroups[n] if subgroups else ()))
        return files, [f"{role} from '{header}'" for role, header in headers.items()]

    def _subgroup(self, cells: pd.DataFrame, name: str) -> list[str | None]:
        """Spellings of one value, such as `F` and `f`, become the first. An external set may lack the column."""
        if not isinstance(self.layout, Data) and not columns.alike(cells, [name]):
            return [None] * len(cells)
        values = texts(cells[named(cells, name, "subgroups")])
        first: dict[str, str] = {}
        known = {v: first.setdefault(loose(v), v) for v in sorted(set(values)) if v and not MISSING.fullmatch(v)}
        if len(first) > MAX_SUBGROUPS:
            raise InputError(
                f"subgroups: '{name}' has {len(first):,} values, and at most {MAX_SUBGROUPS} can be scored; "
                "add a column of ranges or categories"
            )
        return list(map(known.get, values))

    def _check_splits(self, cells: pd.DataFrame, splits: list[str], header: str) -> None:
        off = paste(columns={**self.given, "split": ""})
        if "" in splits and any(splits):
            raise InputError(f"'{header}' is blank in row {_numbers(cells, splits)}; fill it in, or split afresh:{off}")
        if odd := next((name for name in dict.fromkeys(splits) if name and not split_named(name)), None):
            raise InputError(
                f"'{header}' is '{odd}' in row {cells.index[splits.index(odd)]}, and must be train, val or test. "
                f"If this column is not the split:{off}"
            )

    def _no_label(self, rows: Rows) -> str:
        values = {str(name): sorted(set(texts(cells))) for name, cells in rows.cells.items() if name != NAME}
        taken = columns.usual(rows.cells, "split") + patient_columns(rows.cells)
        offers = [
            f"\nFor the classes {some(each, 6)}:{paste(columns={**self.given, 'label': name})}"
            for name, each in values.items()
            if 2 <= len(each) <= min(MAX_OFFERED_CLASSES, len(rows.cells) / 2) and name not in taken
        ]
        advice = "".join(offers[:MAX_OFFERS]) or label_offers(list(rows.cells[NAME]))
        return f"it has no label column among: {some(list(values))}. Head one 'label', or name it in columns.{advice}"


@contextmanager
def _about(source: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(source) in str(error) else f"{source}: {error}") from None


def _numbers(cells: pd.DataFrame, values: list[str]) -> str:
    """The numbers of the rows whose value is blank."""
    return some([str(row) for row, value in zip(cells.index, values, strict=True) if not value], 5)


def _with_folder_splits(files: list[File]) -> list[File]:
    splits = list(takewhile(bool, (split_of_folders(file.path) for file in files)))
    if len(splits) < len(files) or len(set(splits)) < 2 or "train" not in splits:
        return files
    return [replace(file, split=split) for file, split in zip(files, splits, strict=True)]


def _from_common_folder(folder: str, files: list[File]) -> tuple[Path, list[File]]:
    """The table's folder, or the nearest above it that holds every file, and the files as seen from there."""
    inside = folder.rstrip("/") + "/"
    outside = {path for file in files for path in (file.path, *file.masks) if not path.startswith(inside)}
    root = posixpath.commonpath([folder, *(posixpath.dirname(path) for path in outside)])
    start = len(root.rstrip("/")) + 1
    moved = [
        File(f.path[start:], f.label, f.split, tuple(mask[start:] for mask in f.masks), f.patient, f.subgroups)
        for f in files
    ]
    return Path(root), moved
