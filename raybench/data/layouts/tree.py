"""Finding the images below a folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from raybench.data.images import VOLUME_SUFFIXES, VOLUMES, is_image
from raybench.data.layouts.copies import nested_copies
from raybench.data.layouts.listing import check_counts
from raybench.errors import InputError
from raybench.results.notes import Note

CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "dicomdir"}
RESULTS = ({".raybench"}, {".raybench.lock"}, {"duplicates.parquet", "shortcuts.parquet"})
"""A folder that has all the files of one of these sets holds raybench's results."""
EXAMPLES = 3
"""The file names that go with a count."""


@dataclass(frozen=True)
class Tree:
    """What lies below a folder, as paths from it with forward slashes."""

    root: Path
    folders: list[str]
    images: list[str]
    others: list[str]
    copies: list[str] = field(default_factory=list)
    """Images that are stored again in a copy of their folder. They are not among `images`."""
    results: list[str] = field(default_factory=list)
    """Folders of results, which were not entered."""

    @cached_property
    def children(self) -> list[str]:
        return sorted(folder for folder in self.folders if "/" not in folder)

    @property
    def notes(self) -> list[Note]:
        found = {
            "Images that are stored twice, and counted once": self.copies,
            "Folders of results among the data, which were passed over": self.results,
        }
        return [counted(what, paths) for what, paths in found.items() if paths]

    def inside(self, child: str) -> Tree:
        def moved(paths: list[str]) -> list[str]:
            return [path[len(child) + 1 :] for path in paths if path.startswith(f"{child}/")]

        return replace(
            self,
            root=self.root / child,
            folders=moved(self.folders),
            images=moved(self.images),
            others=moved(self.others),
            copies=[path.removeprefix(f"{child}/") for path in self.copies],
        )


def survey(root: Path, out: Path | None = None, enter: Callable[[str], bool] | None = None) -> Tree:
    """Everything below `root` but clutter, results and copies of folders.

    `out` is where results will be written, and `enter` says which folders to look into.
    """
    tree = _walk(root, enter)
    copies = nested_copies(root, tree.images)
    images = sorted(path for path in tree.images if path not in copies)
    # A folder that holds nothing but results or copies is no class, not even an empty one.
    emptied = [*tree.results, *{path.rpartition("/")[0] for path in copies}]
    if out and out.is_relative_to(root.resolve()):
        emptied.append(out.relative_to(root.resolve()).as_posix())
    gone = {folder for path in emptied for folder in ancestors(path)}
    if gone:
        gone -= {folder for path in {image.rpartition("/")[0] for image in images} for folder in ancestors(path)}
    folders = [folder for folder in tree.folders if not gone or gone.isdisjoint(ancestors(folder))]
    return Tree(root, folders, images, sorted(tree.others), sorted(copies), sorted(tree.results))


def look(folder: Path) -> Tree:
    """What lies directly in one folder."""
    return _walk(folder, enter=lambda _: False)


def ancestors(folder: str) -> Iterator[str]:
    """The folder and those above it, without the root."""
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]


def counted(what: str, paths: list[str]) -> Note:
    return Note(f"{what}: {len(paths):,}", tuple(sorted(paths)[:EXAMPLES]), "reading")


def refuse_volumes(root: Path, others: list[str]) -> None:
    """Where no image was found, volumes are the likely cause."""
    if volume := next((path for path in sorted(others) if path.lower().endswith(VOLUME_SUFFIXES)), None):
        raise InputError(f"{root / volume}: {VOLUMES}")


def _walk(root: Path, enter: Callable[[str], bool] | None) -> Tree:
    """It works on strings, since making a Path for each folder would take longer than reading the folder."""
    tree = Tree(root, [], [], [])
    waiting: list[tuple[str, tuple[str, ...]]] = [("", (str(root.resolve()),))]
    while waiting:
        folder, trail = waiting.pop()  # the trail has the real path of each folder on the way here
        entries = _entries(trail[-1])
        if folder and _holds_results(entries):
            tree.results.append(folder)
            continue
        if folder:
            tree.folders.append(folder)
        for name, entry in entries.items():
            if name.startswith((".", "~$")) or name.lower() in CLUTTER:  # Office keeps a `~$` file beside an open one
                continue
            path = f"{folder}/{name}" if folder else name
            if not _is_folder(entry):
                (tree.images if is_image(entry) else tree.others).append(path)
            elif enter and not enter(path):
                tree.folders.append(path)
            elif not entry.is_symlink():
                waiting.append((path, (*trail, entry.path)))
            elif not any(Path(passed).is_relative_to(Path(entry).resolve()) for passed in trail):  # or it would loop
                waiting.append((path, (*trail, str(Path(entry).resolve()))))
        check_counts(root, images=len(tree.images) + len(tree.others))
    return tree


def _holds_results(entries: dict[str, os.DirEntry[str]]) -> bool:
    """A class folder that results were once written into is still a class."""
    if not any(entries.keys() >= names for names in RESULTS):
        return False
    return not any(name.lower() == "images" or (name != "marks.png" and is_image(e)) for name, e in entries.items())


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry for entry in entries}
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False
