"""Choosing how to read a folder: by its subfolders, or by a label table in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from raybench.data.layouts.advice import label_offers, paste
from raybench.data.layouts.columns import label_columns, usual
from raybench.data.layouts.covid import covidx_lists, is_covid_ct, list_covid_ct, list_covidx
from raybench.data.layouts.folders import list_classes, list_folder, unwrapped, wrappers
from raybench.data.layouts.labels import BLANK
from raybench.data.layouts.listing import Listing, split_in_name
from raybench.data.layouts.locate import Locator
from raybench.data.layouts.masks import separate
from raybench.data.layouts.rows import Reader
from raybench.data.layouts.tables import Table, split_lists, tables_in
from raybench.data.layouts.tree import survey
from raybench.data.settings import Layout
from raybench.data.spreadsheet import texts
from raybench.errors import InputError, some
from raybench.results.notes import Note

STORAGE = re.compile(r"(?<![a-z])(images?|imgs?|input|data|files|part|jpe?g|png|dicom|train(ing)?|test)(?![a-z])", re.I)
"""Words in the names of folders that only store files."""
ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar")
MIN_COVERAGE = 0.2
"""The share of a folder's images that tables must name to be its labels. Unlabelled test images may be the rest."""


def list_directory(
    path: Path,
    out: Path | None,
    layout: Layout,
    subgroups: tuple[str, ...],
    least_classes: int,
    excluded: Callable[[str], bool],
) -> Listing:
    tree = survey(path, out)
    chain = wrappers(tree)
    locator = Locator(path, out, excluded, tree)
    tables, problems = tables_in(tree, tree.images, layout, locator)
    lists = [table for each in chain for table in split_lists(each, locator)]
    reader = Reader(layout, subgroups, locator, tables, lists)
    if layout.label or (BLANK in layout.classes and not tree.children and not tables):
        return reader.describe(list_folder(tree, layout.label or ""))
    for each in chain if not layout.columns.get("label") else ():
        if covidx := covidx_lists(each.root):
            return replace(reader, lists=()).describe(list_covidx(covidx))
        if is_covid_ct(each.root):
            return replace(reader, lists=()).describe(list_covid_ct(each.root))

    named = (
        [table for table in tables if table.found and not table.lacks_header]
        if layout.columns.get("label") != ""
        else []
    )
    labelled = [table for table in named if _has_labels(table)]
    # Columns of 0 and 1 may as well be a patient's history, so they give way to any other labels.
    headed = [table for table in labelled if usual(table.cells, "label")]
    if headed and not layout.columns.get("label") and _coverage(headed) >= MIN_COVERAGE * _coverage(labelled):
        labelled = headed
    if layout.columns.get("label"):
        if not named:
            raise InputError(f"columns.label is for label tables, and none in {path} names its images")
        return reader.list_tables(_chosen(path, labelled or named))
    inner = unwrapped(chain, least_classes, layout.classes)
    try:
        folders = list_classes(inner, least_classes, excluded)
    except InputError as error:
        usable = labelled or named
        covered = _coverage(usable) / MIN_COVERAGE
        if not usable or (covered < len(tree.images) and covered < len(separate(tree.images)[0])):  # without masks
            problems += [f"{name} is not unpacked" for name in tree.others if name.lower().endswith(ARCHIVES)]
            causes = f"\nThis may be why: {some(problems, 3, '; ')}" if problems else ""
            raise InputError(f"{error}{causes}{label_offers(separate(tree.images)[0])}") from None
        return reader.list_tables(_chosen(path, usable))
    if _coverage(labelled) >= MIN_COVERAGE * len(folders.files) and not any(_agree(t, folders) for t in labelled):
        classes = sorted({file.label for file in folders.files})
        if all(map(STORAGE.search, classes)):
            return reader.list_tables(_chosen(path, labelled))
        if headed:
            chosen = _chosen(path, headed)
            column = label_columns(chosen[0].cells, {})[0]
            raise InputError(
                f"The classes in {path} could be its folders ({some(classes, 6)}), or the labels in "
                f"{chosen[0].path.name}, which differ.\nFor the folders:{paste(columns={'label': ''})}"
                f"\nFor the table:{paste(columns={'label': column})}"
            )
    if inner is not tree:
        wrapper = inner.root.relative_to(path).as_posix()
        folders = replace(
            folders, notes=[Note("The classes were found inside a folder", (wrapper,), "reading"), *folders.notes]
        )
    return reader.describe(folders)


def _has_labels(table: Table) -> bool:
    return any(len(set(texts(cells))) > 1 for _, cells in table.cells[label_columns(table.cells, table.given)].items())


def _coverage(tables: Sequence[Table]) -> int:
    return len({path for table in tables for path in table.found})


def _chosen(folder: Path, tables: Sequence[Table]) -> list[Table]:
    """One table for each split, or else the one that names far more of the images than any other."""
    by_split = [table for table in tables if split_in_name(table.path.stem)]
    splits = [split_in_name(table.path.stem) for table in by_split]
    if len(set(splits)) == len(splits) > 1 and "train" in splits and _coverage(by_split) >= 0.9 * _coverage(tables):
        return sorted(by_split, key=lambda table: -len(table.found))
    best = max(tables, key=lambda table: len(table.found))
    rivals = [table for table in tables if len(table.found) > MIN_COVERAGE * len(best.found)]
    if len(rivals) > 1:
        choices = "\nOr:".join(paste(path=str(table.path)) for table in rivals[:4])
        raise InputError(f"Several tables in {folder} could give the labels. Name one:{choices}")
    return [best]


def _agree(table: Table, folders: Listing) -> bool:
    """Whether a label column has the folders' classes, under whatever names."""
    root = folders.root.resolve().as_posix()
    classes = {f"{root}/{file.path}": file.label for file in folders.files}
    headers = label_columns(table.cells, {})
    options = [texts(cells) for _, cells in table.cells[headers].items()]
    options.append(["|".join(cells) for cells in zip(*options, strict=True)])  # 0/1 columns say it together
    for labels in options:
        rows = zip(table.matches, labels, strict=True)
        pairs = {(classes[paths[0]], label) for paths, label in rows if len(paths) == 1 and paths[0] in classes}
        if len(pairs) == len({folder for folder, _ in pairs}) == len({label for _, label in pairs}):
            return True
    return False
