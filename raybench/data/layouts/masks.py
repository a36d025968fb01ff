"""Telling masks from images, and finding whose they are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from raybench.data.images import SUFFIXES
from raybench.data.layouts.listing import split_named

# The last names in each are those of the Montgomery and Shenzhen sets.
IMAGES = {"image", "images", "img", "imgs", "cxr_png"}
MASKS = {"mask", "masks", "manualmask", "leftmask", "rightmask"}
"""Folders that hold masks, whatever is in them."""
_WORD = r"(masks?|seg|segmentations?|gt|ground[ _-]?truths?|annotations?|labels?)"
MASK_FOLDER = re.compile(rf"(.*[ _-])?{_WORD}|.*masks|masks?[ _-].*", re.IGNORECASE)
"""Folders that hold masks if their files are named after images, such as `lung masks`."""
MASK_AFFIX = re.compile(rf"[ _.-]{_WORD}(_?\d+)?$|^(mask|seg|gt)[_-]", re.IGNORECASE)

Key = tuple[str, str]
"""A folder, and a file's name without its extension."""


def separate(paths: list[str], has_classes: bool = False) -> tuple[list[str], dict[str, tuple[str, ...]], list[str]]:
    """The images, sorted; the masks of each that has any; and the masks of no image.

    With `has_classes`, the first folder that is not a split is a class, which may well be called `mask`.
    """
    folders = {folder: _below_class(folder) if has_classes else folder for folder in set(map(_folder, paths))}
    certain = {folder for folder, rest in folders.items() if _holds_masks(rest)}
    possible = {folder for folder, rest in folders.items() if may_hold_masks(rest)}
    candidates = [path for path in paths if _folder(path) in possible or _has_affix(path)]
    masks = masks_of((path for path in paths if _folder(path) not in certain), candidates)
    paired = {mask for each in masks.values() for mask in each}
    certain |= possible & {_folder(mask) for mask in paired if not _has_affix(mask)}
    strays = [path for path in candidates if _folder(path) in certain and path not in paired]
    return sorted(set(paths).difference(paired, strays)), masks, strays


def masks_of(images: Iterable[str], candidates: list[str]) -> dict[str, tuple[str, ...]]:
    """The masks among `candidates`, for each image that has any."""
    owners: dict[Key, list[str]] = {}
    for image in images if candidates else ():
        folder, _, name = image.rpartition("/")
        owners.setdefault((_without(folder, IMAGES), stem(name)), []).append(image)
    found: dict[str, list[str]] = {}
    for path in sorted(candidates):
        for image in next((owners[key] for key in _possible_owners(path) if key in owners), ()):
            found.setdefault(image, []).append(path)
    return {image: tuple(masks) for image, masks in found.items()}


@lru_cache
def shared_folder(folder: str) -> str:
    """What the folders of an image and of its masks have in common."""
    return "/".join(part for part in _without(folder, IMAGES, MASKS).split("/") if not MASK_FOLDER.fullmatch(part))


def stem(path: str) -> str:
    """Without an image's extension. Other dots stay, since DICOM files are often named `1.2.840.1`."""
    lower = path.lower()
    return path.rsplit(".", 2 if lower.endswith(".nii.gz") else 1)[0] if lower.endswith(SUFFIXES) else path


def _possible_owners(path: str) -> Iterator[Key]:
    """Where the image would be, if this file is its mask."""
    folder, _, name = path.rpartition("/")
    own = _without(folder, IMAGES), stem(name)
    above, _, last = own[0].rpartition("/")
    beside = above if MASK_FOLDER.fullmatch(last) else own[0]
    for place in dict.fromkeys([own[0], beside, _without(folder, IMAGES, MASKS), shared_folder(folder)]):
        yield from (key for key in ((place, own[1]), (place, MASK_AFFIX.sub("", own[1]))) if key != own)


def _without(folder: str, *names: set[str]) -> str:
    return "/".join(part for part in folder.split("/") if not any(part.lower() in each for each in names))


def _folder(path: str) -> str:
    return path.rpartition("/")[0]


def _has_affix(path: str) -> bool:
    return MASK_AFFIX.search(stem(path.rpartition("/")[2])) is not None


def _below_class(folder: str) -> str:
    parts = folder.split("/")
    return "/".join(parts[next((n + 1 for n, part in enumerate(parts) if not split_named(part)), len(parts)) :])


def _holds_masks(folder: str) -> bool:
    return not MASKS.isdisjoint(folder.lower().split("/"))


def may_hold_masks(folder: str) -> bool:
    return _holds_masks(folder) or any(map(MASK_FOLDER.fullmatch, folder.split("/")))
