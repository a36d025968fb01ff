"""Listing the images in class folders, with their masks and any split that the folders give."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from raybench.errors import InputError, some

SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"}
CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}
SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
MASKS, MASK_SUFFIX = {"mask", "masks"}, re.compile(r"[_-]mask(_\d+)?$", re.IGNORECASE)
MOST_IMAGES = 1_000_000

Parts = tuple[str, ...]


@dataclass(frozen=True)
class File:
    path: str
    """From the data set's folder, with forward slashes."""
    label: str
    split: str | None
    masks: tuple[str, ...]


@dataclass(frozen=True)
class Listing:
    root: Path
    files: list[File]
    skipped: list[str]
    """Files that are not images in a class folder."""


def list_images(root: Path, ignore: Path | None = None) -> Listing:
    """Read `[<split>/]<class>/**` or `<class>/<split>/**`. Masks are in a `masks` folder, or end in `_mask`."""
    if not root.is_dir():
        raise InputError(f"data.path: {root} " + ("is not a folder" if root.exists() else "does not exist"))
    images, skipped, classes = [], [], set()
    masks: dict[Parts, list[str]] = {}
    for folder, names in _walk(root, ignore):
        label, split = _place(folder)
        if label:
            classes.add(label)
        for name in names:
            path, (stem, suffix) = "/".join((*folder, name)), os.path.splitext(name)  # noqa: PTH122
            if suffix.lower() not in SUFFIXES or not label:
                skipped.append(path)
            elif MASK_SUFFIX.search(stem) or any(part.lower() in MASKS for part in folder[1:]):
                masks.setdefault(_pairing(folder, MASK_SUFFIX.sub("", stem)), []).append(path)
            else:
                images.append((path, label, split, _pairing(folder, stem)))
        if len(images) + len(skipped) > MOST_IMAGES:
            raise InputError(f"{root} holds more than {MOST_IMAGES:,} files")
    files = [
        File(path, label, split, tuple(sorted(masks.get(pair, [])))) for path, label, split, pair in sorted(images)
    ]
    paired = {pair for *_, pair in images}
    skipped += [path for pair, paths in masks.items() if pair not in paired for path in paths]
    _check(root, files, classes)
    return Listing(root, files, sorted(skipped))


def _walk(root: Path, ignore: Path | None) -> Iterator[tuple[Parts, list[str]]]:
    def wanted(name: str) -> bool:
        return not name.startswith(".") and name.lower() not in CLUTTER

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    for top, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(top).resolve()
        folders[:] = [
            name
            for name in filter(wanted, folders)
            # Neither a link back up the tree, nor the folder that results are written under.
            if not here.is_relative_to(inner := (here / name).resolve()) and not _only_holds(inner, ignore)
        ]
        yield Path(top).relative_to(root).parts, list(filter(wanted, names))


def _only_holds(folder: Path, results: Path | None) -> bool:
    return results is not None and (folder == results or (folder == results.parent and folder.name == "reports"))


def _place(folder: Parts) -> tuple[str | None, str | None]:
    """The class and the split that a folder's first two levels name."""
    names = [unicodedata.normalize("NFC", part) for part in folder[:2]]
    split = next((SPLITS[name.lower()] for name in names if name.lower() in SPLITS), None)
    return next((name for name in names if name.lower() not in SPLITS), None), split


def _pairing(folder: Parts, stem: str) -> Parts:
    return (*(part for part in folder if part.lower() not in {"image", "images", *MASKS}), stem)


def _check(root: Path, files: list[File], classes: set[str]) -> None:
    if len(classes) < 2:
        found = f"only '{classes.pop()}'" if classes else "none"
        raise InputError(f"{root} should hold one folder per class, at least two, but has {found}")
    if empty := sorted(classes - {file.label for file in files}):
        raise InputError(f"class '{empty[0]}' in {root} has no images ({', '.join(sorted(SUFFIXES))})")
    if {"images", "masks"} <= {label.lower() for label in classes}:
        raise InputError(f"{root} holds `images` and `masks`, not classes; each class needs its own folder")
    outside = sorted({file.path.partition("/")[0] for file in files if file.split is None})
    if outside and any(file.split for file in files):
        raise InputError(f"{root} has train, val or test folders, but also images outside them, in: {some(outside)}")
