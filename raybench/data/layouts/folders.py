"""Folders of images: with a class each, and any split that they give, or with no labels at all."""

from __future__ import annotations

import unicodedata
from pathlib import Path

from raybench.data import spreadsheet
from raybench.data.images import SUFFIXES
from raybench.data.layouts.listing import File, Listing, check_counts, split_named
from raybench.data.layouts.masks import IMAGES, MASKS, masks_of, separate
from raybench.data.layouts.tree import Folder, Parts, look, refuse_volumes, walk
from raybench.errors import InputError, some


def list_classes(root: Path, ignore: Path | None, least_classes: int) -> Listing:
    """Read `[<split>/]<class>/**` or `<class>/<split>/**`."""
    places: dict[str, tuple[str, str | None]] = {}
    skipped, classes = [], set()
    for folder in walk(root, ignore):
        label, split = _place(folder.parts)
        skipped += folder.others
        if label is None:
            skipped += folder.images
        else:
            classes.add(label)
            check_counts(root, classes=len(classes))
            places.update(dict.fromkeys(folder.images, (label, split)))
    images, masks, strays = _paired(list(places), class_depth=1)
    files = [File(path, *places[path], masks.get(path, ())) for path in images]
    listing = Listing(root, files, sorted(skipped + strays))
    _check(listing, classes, least_classes)
    return listing


def list_folder(root: Path) -> Listing:
    """All images at any depth, unlabelled."""
    folders = list(walk(root))
    images, masks, strays = _paired([path for folder in folders for path in folder.images], class_depth=0)
    others = [path for folder in folders for path in folder.others]
    if not images:
        refuse_volumes(root, others)
        raise InputError(f"{root} holds no images ({', '.join(SUFFIXES)})")
    return Listing(root, [File(path, "", None, masks.get(path, ())) for path in images], sorted(others + strays))


def wrappers(root: Path, ignore: Path | None) -> dict[Path, Folder]:
    """`root`, and below it each folder that has no other beside it, as unzipping leaves them."""
    chain = {root: look(root, ignore)}
    while len(names := chain[root].folders) == 1 and not split_named(names[0]):
        root /= names[0]
        chain[root] = look(root, ignore)
    return chain


def unwrapped(chain: dict[Path, Folder], least_classes: int) -> Path:
    """The folder that holds the classes: the innermost of `chain`, unless the wrapper is itself the only class."""
    root, inner = min(chain), max(chain)
    names = {name.lower() for name in chain[inner].folders}
    if names and all(map(split_named, names)):
        below = {name.lower() for split in chain[inner].folders for name in look(inner / split).folders}
        return inner if below - IMAGES - MASKS else root
    # Where one class is enough, `COVID/PA0` and `COVID/PA1` are its patients.
    stems = {name.rstrip("0123456789") for name in names}
    patients = least_classes == 1 and len(stems) == 1 and stems != {""}
    return root if not names or names & MASKS or chain[inner].images or patients else inner


def _paired(paths: list[str], class_depth: int) -> tuple[list[str], dict[str, tuple[str, ...]], list[str]]:
    """The images, their masks, and the masks of no image."""
    images, candidates = separate(paths, class_depth)
    masks = masks_of(images, candidates)
    return images, masks, list(set(candidates).difference(*masks.values()))


def _place(folder: Parts) -> tuple[str | None, str | None]:
    """The class and the split that a folder's first two levels name."""
    if len(folder) > 1 and folder[0] == folder[1] and split_named(folder[0]):  # train.zip, unzipped into train/
        folder = folder[1:]
    names = [unicodedata.normalize("NFC", part) for part in folder[:2]]
    label = next((name for name in names if not split_named(name)), None)
    return label, next(filter(None, map(split_named, names)), None)


def _check(listing: Listing, classes: set[str], least: int) -> None:
    root, files = listing.root, listing.files
    empty = sorted(classes - {file.label for file in files})
    if empty or not files:
        refuse_volumes(root, listing.skipped)
    tables = [path for path in listing.skipped if "/" not in path and path.lower().endswith(spreadsheet.SUFFIXES)]
    hint = f". If {tables[0]} holds the labels, give that file's path" if tables else ""
    if len(classes) < least:
        found = f"only '{min(classes)}'" if classes else "none"
        raise InputError(
            f"{root} should hold one folder per class{', at least two' * (least > 1)}, but has {found}{hint}"
        )
    if {"images", "masks"} <= {label.lower() for label in classes}:
        raise InputError(f"{root} holds `images` and `masks`, not classes; each class needs its own folder{hint}")
    if empty:
        raise InputError(f"class '{empty[0]}' in {root} has no images ({', '.join(sorted(SUFFIXES))}){hint}")
    outside = sorted({file.path.partition("/")[0] for file in files if file.split is None})
    if outside and any(file.split for file in files):
        raise InputError(f"{root} has train, val or test folders, but also images outside them, in: {some(outside)}")
