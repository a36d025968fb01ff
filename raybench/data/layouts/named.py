"""What label tables and lists share: rows that name their images."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from raybench.data.layouts.listing import ONE_LABEL, File, Listing, check_counts
from raybench.data.layouts.masks import masks_of, separate, shared_folder
from raybench.data.layouts.tree import walk
from raybench.errors import InputError
from raybench.results.notes import Note


def list_rows(source: Path, root: Path, rows: list[File], note: Note) -> Listing:
    """One file for each path in `rows`. Unless rows name masks, those beside the images are found."""
    check_counts(source, images=len(rows))
    if not rows:
        raise InputError(f"{source} names no images")
    files, notes = _merged(source, rows), [note]
    if repeats := len(rows) - len(files):
        notes.append(Note(f"{repeats:,} rows repeat an image, which is counted once"))
    named = {path for file in files for path in (file.path, *file.masks)}
    others = [path for path in neighbours(root, [file.path for file in files]) if path not in named]
    if not any(file.masks for file in files) and (masks := masks_of((file.path for file in files), others)):
        files = [replace(file, masks=masks.get(file.path, ())) for file in files]
        others = list(set(others).difference(*masks.values()))
    if unused := separate(others)[0]:
        notes.append(Note(f"{len(unused):,} images beside the listed ones are not listed, and not used", tuple(unused)))
    return Listing(root, files, notes=notes)


def neighbours(root: Path, paths: list[str]) -> list[str]:
    """The images in the folders that lead to `paths` or their masks. The rest of `root` may be a whole disk."""
    folders = {shared_folder(folder.split("/")) for folder in {path.rpartition("/")[0] for path in paths}}
    on_the_way = {folder[:depth] for folder in folders for depth in range(len(folder) + 1)}
    found = walk(root, enter=lambda parts: shared_folder(parts) in on_the_way)
    return [path for folder in found for path in folder.images]


def _merged(source: Path, rows: list[File]) -> list[File]:
    files: dict[str, File] = {}
    for row in rows:
        if (first := files.setdefault(row.path, row)) is row:
            continue
        if first.label != row.label:
            raise InputError(f"{source} labels {row.path} both '{first.label}' and '{row.label}': {ONE_LABEL}")
        if first.split != row.split:
            raise InputError(f"{source} puts {row.path} in both {first.split} and {row.split}")
        if first.patient != row.patient:
            raise InputError(f"{source} gives {row.path} to two patients")
        files[row.path] = replace(first, masks=tuple(sorted({*first.masks, *row.masks})))
    return [files[path] for path in sorted(files)]
