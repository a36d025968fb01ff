"""Telling masks from images, and finding whose they are."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from raybench.data.images import SUFFIXES
from raybench.data.layouts.tree import Parts

# The last names in each are those of the Montgomery and Shenzhen sets.
IMAGES = {"image", "images", "cxr_png"}
MASKS = {"mask", "masks", "manualmask", "leftmask", "rightmask"}
MASK_SUFFIX = re.compile(r"[_-]mask(_\d+)?$", re.IGNORECASE)


def separate(paths: list[str], class_depth: int = 0) -> tuple[list[str], list[str]]:
    """The images and the masks, sorted. A mask lies in a `masks` folder, or is an image's name with `_mask` added.

    The first `class_depth` folders of a path name a class, which may well be called `mask`.
    """
    keys = {path: _key(path) for path in paths if not _holds_masks(path.rpartition("/")[0], class_depth)}
    taken = set(keys.values())
    images = {path for path, key in keys.items() if (owner := _owner(key)) == key or owner not in taken}
    return sorted(images), sorted(path for path in paths if path not in images)


def masks_of(images: Iterable[str], candidates: list[str]) -> dict[str, tuple[str, ...]]:
    """The masks among `candidates`, for each image that has any."""
    keys = {image: _key(image) for image in images} if candidates else {}
    taken = set(keys.values())
    found: dict[tuple[Parts, str], list[str]] = {}
    for path in sorted(candidates):
        key, among_masks = _key(path), _holds_masks(path.rpartition("/")[0], 0)
        if among_masks or _owner(key) != key:
            found.setdefault(key if among_masks and key in taken else _owner(key), []).append(path)
    return {image: tuple(found[key]) for image, key in keys.items() if key in found}


def shared_folder(parts: Iterable[str]) -> Parts:
    """What the folders of an image and of its masks have in common."""
    return tuple(part for part in parts if part.lower() not in IMAGES and part.lower() not in MASKS)


def stem(path: str) -> str:
    """Without an image's extension. Other dots stay, since DICOM files are often named `1.2.840.1`."""
    return (
        path.rsplit(".", 2 if path.lower().endswith(".nii.gz") else 1)[0] if path.lower().endswith(SUFFIXES) else path
    )


def _key(path: str) -> tuple[Parts, str]:
    folder, _, name = path.rpartition("/")
    return _shared(folder), stem(name)


def _owner(key: tuple[Parts, str]) -> tuple[Parts, str]:
    return key[0], MASK_SUFFIX.sub("", key[1])


@lru_cache
def _shared(folder: str) -> Parts:
    return shared_folder(filter(None, folder.split("/")))


@lru_cache
def _holds_masks(folder: str, class_depth: int) -> bool:
    return not MASKS.isdisjoint(folder.lower().split("/")[class_depth:])
