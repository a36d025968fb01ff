"""Signs that a folder's subfolders are not its classes."""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from raybench.data.layouts.advice import MAX_VALUES, paste
from raybench.data.layouts.listing import File, split_named
from raybench.data.layouts.masks import shared_folder, stem
from raybench.data.patient_paths import VIEWS
from raybench.errors import some

NUMBERED = re.compile(r"(.*[ _-])?(part|batch|chunk|shard|fold|images?|imgs?|patient|subject)[ _-]*\d+", re.IGNORECASE)
"""Folders that divide the files for storage, or by patient."""
LABEL_WORDS = [
    {"negative", "positive"},
    {"neg", "pos"},
    {"benign", "malignant"},
    {"abnormal", "normal"},
    {"class0", "class1"},
]


def other_reading(root: Path, files: list[File]) -> str | None:
    """Why the folders that `files` take their labels from may not be classes, if there is a reason."""
    classes = sorted({file.label for file in files})
    below = {(file.label, file.path.rpartition("/")[0]) for file in files}
    if len(numbered := [label for label in classes if NUMBERED.fullmatch(label)]) > 1:
        return f"The folders in {root} ({some(numbered, 4)}) look like parts of the data, and no table gives labels."
    if len(classes) < 2:
        return None
    if sets := _data_sets(below):
        choices = "\nOr:".join(paste(path=str(root / name)) for name in sets[:4])
        return f"{root} holds several data sets, each with its own split and classes. Name one:{choices}"
    if others := _shared_subfolders(below) or _labels_in_names(files):
        return f"The classes in {root} could be its folders ({some(classes, 6)}), or {some(others, 6)}. Choose:"
    return None


def _data_sets(folders: set[tuple[str, str]]) -> list[str]:
    """The supposed classes in which the same subfolders follow several splits, as classes do."""
    found: dict[str, dict[str, set[str]]] = {}
    for _, folder in folders:
        top, *parts = shared_folder(folder).split("/")
        for split, name in pairwise(parts if not split_named(top) else ()):
            if split_named(split):
                found.setdefault(folder.partition("/")[0], {}).setdefault(split, set()).add(name)
    return sorted(top for top, splits in found.items() if len(splits) > 1 and _like_classes(list(splits.values())))


def _shared_subfolders(folders: set[tuple[str, str]]) -> list[str]:
    """Subfolders that every supposed class has, as in `hospital A/COVID` and `hospital B/COVID`."""
    found: dict[str, set[str]] = {}
    for label, folder in folders:
        parts = [part for part in shared_folder(folder).split("/") if not split_named(part)]
        found.setdefault(label, set()).update(parts[1:2])
    return _like_classes(list(found.values()))


def _like_classes(groups: list[set[str]]) -> list[str]:
    """The names in all of `groups`, unless they are views, or count something such as patients."""
    names = {name for name in set.intersection(*groups) if name.lower() not in VIEWS}
    counting = len({re.sub(r"\d+", "", name) for name in names}) == 1 and set.union(*groups) != {"0", "1"}
    return sorted(names) if 2 <= len(names) <= MAX_VALUES and not counting else []


def _labels_in_names(files: list[File]) -> list[str]:
    """Words such as `positive` and `negative`, or a last digit 0 or 1 that counts nothing, mixed in most classes."""
    paths = [stem(file.path).lower() for file in files]
    options = [[{path[-1]} if path[-2:] in ("_0", "_1") else set() for path in paths]]
    if len({path[:-2] for path in paths}) < len(paths):  # `x_0` beside `x_1`: it counts one patient's images
        options.clear()
    if any(word in path for path in paths[:: max(1, len(paths) // 50)] for pair in LABEL_WORDS for word in pair):
        words = [set(re.split(r"[ _/.-]", path)) for path in paths]
        options += [[each & pair for each in words] for pair in LABEL_WORDS]
    for found in options:
        if all(len(each) == 1 for each in found):
            pairs = {(file.label, *each) for file, each in zip(files, found, strict=True)}
            mixed = Counter(label for label, _ in pairs)
            if 2 * sum(count > 1 for count in mixed.values()) > len(mixed):
                return [" and ".join(sorted({word for _, word in pairs})) + " in the paths"]
    return []
