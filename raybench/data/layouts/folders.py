"""Folders of images: with a class each, with the class somewhere in the path, or with no labels at all."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Collection
from pathlib import Path

from raybench.data.images import SUFFIXES
from raybench.data.layouts.advice import label_offers
from raybench.data.layouts.ambiguity import other_reading
from raybench.data.layouts.labels import found_in
from raybench.data.layouts.listing import File, Listing, check_counts, split_named, split_of_folders
from raybench.data.layouts.masks import IMAGES, MASKS, separate
from raybench.data.layouts.tree import Tree, refuse_volumes
from raybench.errors import InputError, some


def list_classes(tree: Tree, least_classes: int, excluded: Callable[[str], bool]) -> Listing:
    """Read `[<split>/]<class>/**` or `<class>/<split>/**`."""
    tops = [folder for folder in tree.folders if folder.count("/") < 3]
    classes = {label for folder in tops if (label := _class(folder)) and not excluded(folder)}
    _check_number(tree, classes, least_classes)
    places = {folder: _class(folder) for folder in {_folder(path) for path in tree.images}}
    images, masks, strays = separate([path for path in tree.images if places[_folder(path)]], has_classes=True)
    splits = _splits(images, shallow=True)
    files = [File(p, places[_folder(p)] or "", s, masks.get(p, ())) for p, s in zip(images, splits, strict=True)]
    loose = [path for path in tree.images if not places[_folder(path)]]
    skipped = sorted(tree.others + loose + strays)
    wanted = [file for file in files if not excluded(file.path)] or files
    classes -= {file.label for file in files} - {file.label for file in wanted}
    _check_number(tree, classes, least_classes)
    if problem := _problem(tree, wanted, classes) or other_reading(tree.root, wanted):
        raise InputError(problem)
    check_counts(tree.root, classes=len(classes))
    return Listing(tree.root, files, skipped, tree.notes, tree.copies)


def list_folder(tree: Tree, pattern: str | None = None) -> Listing:
    """All images at any depth. With a `pattern` that finds their labels, the folders also give any split."""
    images, masks, strays = separate(tree.images)
    if not images:
        refuse_volumes(tree.root, tree.others)
        raise InputError(f"{tree.root} holds no images ({', '.join(SUFFIXES)})")
    labels = [found_in(path, pattern) if pattern else "" for path in images]
    if pattern and not any(labels):
        raise InputError(f"label: '{pattern}' matches no path; the first is '{images[0]}'{label_offers(images)}")
    splits = _splits(images, shallow=False) if pattern is not None else [None] * len(images)
    files = [File(p, label, split, masks.get(p, ())) for p, label, split in zip(images, labels, splits, strict=True)]
    return Listing(tree.root, files, sorted(tree.others + strays), tree.notes, tree.copies)


def wrappers(tree: Tree) -> list[Tree]:
    """`tree`, and below it each folder that has no other beside it, as unzipping leaves them."""
    chain = [tree]
    while len(names := chain[-1].children) == 1 and not split_named(names[0]):
        chain.append(chain[-1].inside(names[0]))
    return chain


def unwrapped(chain: list[Tree], least_classes: int, classes: Collection[str]) -> Tree:
    """The folder that holds the classes: the innermost of `chain`, unless a wrapper is itself the only class."""
    outer, inner = chain[0], chain[-1]
    if least_classes == 1 and (named := [tree for tree in chain[:-1] if tree.children[0] in classes]):
        return named[0]
    names = {name.lower() for name in inner.children}
    if names and all(map(split_named, names)):
        below = {folder.partition("/")[2].lower() for folder in inner.folders if folder.count("/") == 1}
        return inner if below - IMAGES - MASKS else outer
    # Where one class is enough, `COVID/PA0` and `COVID/PA1` are its patients.
    stems = {name.rstrip("0123456789") for name in names}
    patients = least_classes == 1 and len(stems) == 1 and stems != {""}
    loose = sum("/" not in path for path in inner.images) > len(inner.images) / 10
    return outer if not names or names & MASKS or loose or patients else inner


def check_out(listing: Listing, out: Path | None) -> None:
    """Results must not be written among the images, where they would be taken for some."""
    root = listing.root.resolve()
    if out is None or not out.is_relative_to(root) or out == root:
        return
    top = out.relative_to(root).parts[0]
    if any(file.path.startswith(f"{top}/") for file in listing.files):
        raise InputError(f"{out} lies among the images in {root / top}; give --out a folder of its own")


def _folder(path: str) -> str:
    return path.rpartition("/")[0]


def _top(folder: str) -> list[str]:
    parts = folder.split("/")[:3] if folder else []
    doubled = len(parts) > 1 and parts[0] == parts[1] and split_named(parts[0])  # train.zip, unzipped into train/
    return parts[1:] if doubled else parts[:2]


def _class(folder: str) -> str | None:
    return next((unicodedata.normalize("NFC", name) for name in _top(folder) if not split_named(name)), None)


def _splits(images: list[str], shallow: bool) -> list[str | None]:
    """The split that each image's folders name: at any depth if all have one, or else in the first two levels."""
    found = {folder: split_of_folders(f"{folder}/") for folder in set(map(_folder, images))}
    if not all(found.values()):
        found = {folder: split_of_folders("/".join([*_top(folder), ""])) if shallow else None for folder in found}
    return [found[_folder(path)] for path in images]


def _check_number(tree: Tree, classes: set[str], least: int) -> None:
    if len(classes) < least:
        if not tree.images:
            refuse_volumes(tree.root, tree.others)
        found = f"only '{min(classes)}'" if classes else "none"
        needed = ", at least two" if least > 1 else ""
        raise InputError(f"{tree.root} should hold one folder per class{needed}, but has {found}.")


def _problem(tree: Tree, files: list[File], classes: set[str]) -> str | None:
    root, empty = tree.root, sorted(classes - {file.label for file in files})
    if empty or not files:
        refuse_volumes(root, tree.others)
    if {"images", "masks"} <= {label.lower() for label in classes}:
        return f"{root} holds `images` and `masks`, not classes; each class needs its own folder."
    if empty:
        return f"class '{empty[0]}' in {root} has no images ({', '.join(sorted(SUFFIXES))})."
    outside = sorted({file.path.partition("/")[0] for file in files if file.split is None})
    if outside and any(file.split for file in files):
        return f"{root} has train, val or test folders, but also images outside them, in: {some(outside)}."
    return None
