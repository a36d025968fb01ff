"""Tables that name images: which column does so, and the columns that other tables add."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from raybench.data import spreadsheet
from raybench.data.layouts import columns
from raybench.data.layouts.columns import Columns, alike
from raybench.data.layouts.listing import check_counts, split_in_name, split_named
from raybench.data.layouts.locate import Locator
from raybench.data.layouts.masks import stem
from raybench.data.layouts.tree import Tree
from raybench.data.patients import patient_columns, patient_ids, patient_key, patient_rank
from raybench.data.settings import Layout
from raybench.data.spreadsheet import header_key, read_table, texts
from raybench.errors import InputError

SAMPLE = 200
"""So many rows tell whether a column names images."""
MAX_DEPTH = 3
MAX_TABLES = 20
"""A folder with more tables than this has one for each image or patient, and none of labels."""
LARGE = 2**20
"""A text file of more bytes than this is read only if its beginning names an image."""


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame
    given: Columns
    locator: Locator

    @cached_property
    def image(self) -> str | None:
        """The column that names the images: the given one, one with a usual header, or else one whose cells do."""
        if given := alike(self.cells, [str(self.given.get("path", ""))]):
            return given[0] if len(given) == 1 else None
        usual = columns.usual(self.cells, "path")
        if len(usual) == 1 and self._hits(usual[0]):
            return usual[0]
        hits = {name: self._hits(name) for name in self.cells.columns.drop_duplicates(keep=False)}
        if naming := columns.usual(self.cells[[name for name, count in hits.items() if count]], "path"):
            return max(naming, key=hits.__getitem__)
        best = max(hits, key=hits.__getitem__, default=None)
        if best and hits[best] > 0.6 * len(self._sample):  # ages and grades may equal names, but they repeat
            return str(best)
        return usual[0] if len(usual) == 1 else None

    @cached_property
    def names(self) -> list[str]:
        return texts(self.cells[self.image]) if self.image else []

    @cached_property
    def matches(self) -> list[list[str]]:
        """The files that each row may mean."""
        return [self.locator.candidates(name, self._folder) if name else [] for name in self.names]

    @cached_property
    def lacks_header(self) -> bool:
        """Whether the row that was taken for the header names an image too."""
        guessed = self.image is not None and header_key(self.image) not in columns.HEADERS
        return guessed and bool(self.locator.candidates(str(self.image), self._folder))

    @cached_property
    def found(self) -> set[str]:
        return {matches[0] for matches in self.matches if matches}

    @cached_property
    def _folder(self) -> str:
        return self.path.parent.resolve().as_posix()

    @cached_property
    def _sample(self) -> pd.DataFrame:
        return self.cells.iloc[:: max(1, len(self.cells) // SAMPLE)]

    def _hits(self, header: str) -> int:
        if any(isinstance(cell, bytes | dict) for cell in self._sample[header].head(1)):
            return 0
        names = set(texts(self._sample[header])) - {""}
        return sum(bool(self.locator.candidates(name, self._folder)) for name in names)


def open_table(path: Path, layout: Layout, locator: Locator) -> Table:
    given = [name for each in layout.columns.values() for name in ([each] if isinstance(each, str) else each)]
    cells = read_table(path, columns.HEADERS | {header_key(name) for name in (*given, *layout.where) if name})
    check_counts(path, images=len(cells))
    return Table(path, cells, {str(role): header for role, header in layout.columns.items()}, locator)


def tables_in(
    tree: Tree, images: Iterable[str], layout: Layout, locator: Locator, but: Path | None = None
) -> tuple[list[Table], list[str]]:
    """The tables near the top of a tree that could be about these images. Also why any others cannot be read."""
    paths = [p for p in tree.others if p.lower().endswith(spreadsheet.SUFFIXES) and p.count("/") <= MAX_DEPTH]
    crowded = Counter(path.rpartition("/")[0] for path in paths)
    paths = [p for p in paths if crowded[p.rpartition("/")[0]] <= MAX_TABLES and "submission" not in p.lower()]
    files = [tree.root / path for path in paths if tree.root / path != but]
    stems = set(map(_base, {image.rpartition("/")[2] for image in images})) if files else set()
    tables, problems = [], []
    for file in files:
        try:
            if _may_name(file, stems):
                tables.append(open_table(file, layout, locator))
        except (InputError, OSError) as error:
            problems.append(str(error))
    return tables, problems


def split_lists(tree: Tree, locator: Locator) -> list[Table]:
    """Text files such as `train_val_list.txt` and `test_list.txt`, with an image on each line, as one table."""
    lists = {path: split_in_name(path) for path in tree.others if "/" not in path and path.lower().endswith(".txt")}
    lists = {path: split for path, split in lists.items() if split}
    if len(lists) < 2 or len(set(lists.values())) < len(lists):
        return []
    rows = [
        (line.strip(), split)
        for path, split in lists.items()
        if (tree.root / path).is_file() and (tree.root / path).stat().st_size < spreadsheet.MAX_BYTES
        for line in (tree.root / path).read_text("utf-8-sig", "replace").splitlines()
        if line.strip()
    ]
    cells = pd.DataFrame(rows, columns=["image", "split"], dtype=object)
    return [Table(tree.root / min(lists), cells, {"path": "image"}, locator)]


@dataclass(frozen=True)
class Rows:
    """The cells of a table, or of several that are joined, and the images of each row."""

    cells: pd.DataFrame
    matches: list[list[str]]
    joined: tuple[str, ...] = ()
    """The names of the further tables."""

    def only(self, kept: Sequence[bool]) -> Rows:
        if all(kept):
            return self
        matches = [each for each, keep in zip(self.matches, kept, strict=True) if keep]
        return replace(self, cells=self.cells[list(kept)], matches=matches)

    def join(self, table: Table) -> Rows:
        """With the columns that they lack from a table that the study names."""
        added = self._aligned(table, [name for name in table.cells if not alike(self.cells, [name])])
        if added is None:
            raise InputError(f"join: {table.path} has no column that matches these images, or their patients")
        if any("|" in cell for name in patient_columns(added) for cell in texts(added[name])):
            raise InputError(f"join: {table.path} gives an image to two patients")
        return self._with(added, table)

    def enrich(self, table: Table, wanted: Iterable[str], roles: Iterable[str]) -> Rows:
        """With the `wanted` columns and those of `roles` that they lack, from a table that lies beside the images."""
        names = [name for name in alike(table.cells, wanted) if not alike(self.cells, [name])]
        splits: list[str] = []
        if "patient" in roles:
            names += [name for name in patient_columns(table.cells)[:1] if _surer(name, self.cells)]
        if "split" in roles and not columns.usual(self.cells, "split"):
            splits = columns.usual(table.cells, "split")[:1]
        if not (names or splits) or (added := self._aligned(table, names + splits)) is None:
            return self
        # A split must be whole, and a column that says two things of one image is about something else.
        unfit = [name for name in splits if not all(map(split_named, set(added[name])))]
        unfit += [name for name in added if any("|" in cell for cell in set(added[name]))]
        added = added.drop(columns=unfit)
        return self._with(added, table) if len(added.columns) else self

    def _with(self, added: pd.DataFrame, table: Table) -> Rows:
        cells = self.cells.assign(**{str(name): column.to_numpy() for name, column in added.items()})
        return replace(self, cells=cells, joined=(*self.joined, table.path.name))

    def _aligned(self, table: Table, names: list[str]) -> pd.DataFrame | None:
        """Columns of `table` in the order of these rows, blank where it has none. None if no row matches."""
        if table.found:
            own = [matches[0] if matches else "" for matches in self.matches]
            other = [matches[0] if matches else "" for matches in table.matches]
        else:
            own, other = _patient_keys(self.cells, table.given), _patient_keys(table.cells, table.given)
        if not (shared := set(own).intersection(other) - {""}):
            return None
        aligned = {}
        for name in dict.fromkeys(names):
            values: dict[str, dict[str, None]] = {}
            for key, cell in zip(other, texts(table.cells[[name]].iloc[:, 0]), strict=True):
                if cell and key in shared:
                    values.setdefault(key, {})[cell] = None
            aligned[name] = ["|".join(values.get(key, ())) for key in own]
        return pd.DataFrame(aligned, index=range(len(own)), dtype=object)


def _surer(header: str, cells: pd.DataFrame) -> bool:
    """Whether a patient column is better than any in `cells`, as a patient is better than a lesion."""
    return all(patient_rank(header) < patient_rank(own) for own in patient_columns(cells))


def _patient_keys(cells: pd.DataFrame, given: Columns) -> list[str]:
    headers = alike(cells, [str(given.get("patient", ""))]) or patient_columns(cells)
    return [patient_key(patient or "") for patient in patient_ids(cells[headers[0]])] if len(headers) == 1 else []


def _base(name: str) -> str:
    return stem(name.replace("\\", "/").rpartition("/")[2]).strip().lower()


def _may_name(file: Path, stems: set[str]) -> bool:
    if not file.is_file():
        return False
    if file.suffix.lower() in (*spreadsheet.WORKBOOKS, *spreadsheet.PARQUET) or file.stat().st_size <= LARGE:
        return True
    with file.open("rb") as stream:
        text = stream.read(LARGE).replace(b"\0", b"").decode("utf-8", "replace")
    return not stems.isdisjoint(map(_base, set(re.split(r'[,;\t|"\r\n]', text))))
