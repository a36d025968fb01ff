"""What every layout is read into."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from pathlib import Path

from PIL import Image, ImageChops

from raybench.data.images import Scan, decode
from raybench.errors import InputError
from raybench.results.notes import Note
from raybench.storage.store import digest

MAX_IMAGES = 1_000_000
MAX_CLASSES = 1_000
SPLIT = re.compile(
    r"((seg|data|img|images?)[ _-])?"
    r"((?P<train>train(ing)?)|(?P<val>val(id(ate|ation)?)?|dev)|(?P<test>test(ing)?|hold[ _-]?out))"
    r"[ _-]*(set|data|dataset|split|images?|imgs)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class File:
    path: str
    """Unique. From the listing's root, with forward slashes."""
    label: str
    split: str | None
    masks: tuple[str, ...]
    patient: str | None = None
    subgroups: tuple[str | None, ...] = ()
    """Its value in each column of `data.subgroups`."""
    unwanted: str | None = None
    """Why the study leaves it out."""


@dataclass(frozen=True)
class Listing:
    root: Path
    files: list[File]
    """Sorted by path."""
    skipped: list[str] = field(default_factory=list)
    """Files among the folders that are not images of a class."""
    notes: list[Note] = field(default_factory=list)
    """How the data was understood, in sentences for the report."""
    passed_over: list[str] = field(default_factory=list)
    """Images that the listing chose not to use, which `data.exclude` may name all the same."""
    may_name_patients: bool = True
    """False where the paths are known to name something else, such as a row of an array."""

    def read(self, file: File) -> Scan:
        return decode(self.root / file.path)

    def read_mask(self, file: File) -> Image.Image:
        """The union of an image's masks, in mode 1 and the size of the first."""
        if not file.masks:
            raise InputError(f"{self.root / file.path}: it has no mask")
        masks = [decode(self.root / path).mask() for path in file.masks]
        return reduce(ImageChops.logical_or, (mask.resize(masks[0].size) for mask in masks))

    def stamp(self) -> str:
        """A digest that changes whenever an image, mask, label, patient or split does."""
        return digest([(*vars(file).values(), self._states(file)) for file in self.files])

    def _states(self, file: File) -> object:
        return [state(f"{self.root}/{path}") for path in (file.path, *file.masks)]


def state(path: str | Path) -> tuple[int, ...]:
    """Changes whenever the file does: unlike the other time, ctime cannot be set back."""
    try:
        stat = os.stat(path)  # noqa: PTH116 - making a Path takes longer than the call
    except (OSError, ValueError):
        return ()  # `read` names it, along with all other unreadable files
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """`train`, `val` or `test`, from any usual spelling."""
    match = SPLIT.fullmatch(name)
    return match and next(split for split, spelled in match.groupdict().items() if spelled)


def split_in_name(name: str) -> str | None:
    """The split that a file's name tells: that of its first such word, as in `train_val_list` or `trainLabels`."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", name)
    return next(filter(None, map(split_named, words)), None)


def split_of_folders(path: str) -> str | None:
    """The split that the first such folder in a path tells."""
    return next(filter(None, map(split_named, path.split("/")[:-1])), None)


def check_counts(source: Path, images: int = 0, classes: int = 0) -> None:
    if images > MAX_IMAGES:
        raise InputError(f"{source} holds more than {MAX_IMAGES:,} files")
    if classes > MAX_CLASSES:
        raise InputError(f"{source} has more than {MAX_CLASSES:,} classes; are they patients, or measurements?")
