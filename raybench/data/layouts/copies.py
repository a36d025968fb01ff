"""Pictures that a download stores twice."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from raybench.data.images import DICOM_SUFFIXES
from raybench.data.layouts.listing import split_named

BLOCK = 4096
FORMAT_FOLDERS = {"png", "jpg", "jpeg", "tif", "tiff", "bmp", "dcm", "dicom"}


def nested_copies(root: Path, images: list[str]) -> set[str]:
    """The images whose folder is also there less deeply, or in another case, with the same file in it.

    A copy in another class or split is none of these: the audit reports it as a duplicate.
    """
    folders: dict[str, set[str]] = {}
    for path in images:
        folder, _, name = path.rpartition("/")
        folders.setdefault(folder, set()).add(name)
    first = {folder.casefold(): folder for folder in sorted(folders, reverse=True)}
    copies = set()
    tops = {folder.partition("/")[0] for folder in first}
    for folder, names in folders.items():
        folded = folder.casefold()
        if first[folded] == folder and tops.isdisjoint(folded.split("/")[1:]):
            continue
        for original in {first[ending] for ending in _unnested(folded) if ending in first} - {folder}:
            shared = names & folders[original]
            copies |= {f"{folder}/{n}" for n in shared if same_bytes(f"{root}/{folder}/{n}", f"{root}/{original}/{n}")}
    return copies


def one_picture(paths: list[str]) -> str | None:
    """The file to read, if files of one name are the same picture: copies, or one folder in several formats."""
    first, *others = sorted(paths, key=lambda path: (path.lower().endswith(DICOM_SUFFIXES), path))
    formats = {path.rpartition(".")[2].lower() for path in paths}
    places = {tuple(part for part in path.lower().split("/")[:-1] if part not in FORMAT_FOLDERS) for path in paths}
    converted = len(formats) == len(paths) and len(places) == 1
    return first if converted or all(same_bytes(first, other) for other in others) else None


def same_bytes(a: str, b: str) -> bool:
    """Judged by the size and three blocks, since reading a whole data set twice would take minutes."""
    try:
        return _sample(a) == _sample(b)
    except OSError:
        return False


def _sample(path: str) -> tuple[int, list[bytes]]:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - making a Path takes longer than the call
        size = os.fstat(file.fileno()).st_size
        return size, [os.pread(file.fileno(), BLOCK, start) for start in (0, size // 2, max(0, size - BLOCK))]


def _unnested(folder: str) -> Iterator[str]:
    """The folder's path, and what is left of it without its first parts, unless one of those names a split."""
    while folder:
        yield folder
        outer, _, folder = folder.partition("/")
        if split_named(outer):
            return
