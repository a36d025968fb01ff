"""From what a table calls a file to where it lies."""

from __future__ import annotations

import os
import posixpath
import unicodedata
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

from raybench.data.layouts.advice import paste
from raybench.data.layouts.copies import one_picture
from raybench.data.layouts.listing import split_named
from raybench.data.layouts.masks import may_hold_masks, stem
from raybench.data.layouts.tree import Tree, survey
from raybench.errors import InputError, some


class Locator:
    """Finds images by name below `root`. Unless its `tree` is given, that is searched only if some name is no path."""

    def __init__(self, root: Path, out: Path | None, excluded: Callable[[str], bool], tree: Tree | None = None) -> None:
        self.root = root.resolve().as_posix().rstrip("/")
        self.out = out
        self.excluded = excluded
        self.tree = tree
        self.twice: set[str] = set()
        """Files that were passed over for another with the same picture."""
        self._is_folder = cache(os.path.isdir)
        self._endings: dict[int, dict[str, list[str]]] = {}

    def candidates(self, cell: str, folder: str) -> list[str]:
        """The absolute paths of the files that a cell may mean, in a table that lies in `folder`."""
        name = _normal(cell)
        path = _absolute(folder, name)
        if (self.tree and path in self._paths) or self._is_file(folder, name, path):
            return [path]
        if matches := self._matches(_folded(name)):
            return matches
        above = _absolute(folder, f"../{name}" if path != name else name)  # the table may have a folder of its own
        return [above] if os.path.isfile(above) else []  # noqa: PTH113

    def choose(self, matches: list[str], cell: str, table: Path, label: str, split: str | None, mask: bool) -> str:
        """One of a cell's `candidates`. A file that is nowhere keeps its name, so all missing are named together."""
        if len(matches) < 2:
            return matches[0] if matches else _absolute(table.parent.resolve().as_posix(), _normal(cell))
        tests: list[Callable[[str], object]] = [
            lambda path: not self.excluded(path),
            lambda path: may_hold_masks(posixpath.dirname(path)) == mask,
            lambda path: _folded(label) in _folded(path).split("/"),
            lambda path: split and split in map(split_named, path.split("/")),
        ]
        for test in tests:
            matches = [path for path in matches if test(self.relative(path))] or matches
        if (chosen := one_picture(matches)) is None:
            names = sorted(map(self.relative, matches))
            raise InputError(
                f"'{cell}' in {table} could be any of {some(names, 3)}; give its whole path, or leave a folder out:"
                + paste(exclude=[posixpath.dirname(names[-1]) or names[-1]])
            )
        self.twice.update(self.relative(path) for path in matches if path != chosen)
        return chosen

    def relative(self, path: str) -> str:
        return path.removeprefix(f"{self.root}/")

    def _is_file(self, folder: str, name: str, path: str) -> bool:
        top, slash, _ = name.partition("/")
        if top and slash and not self._is_folder(f"{folder}/{top}"):  # one look then serves a whole table
            return False
        return os.path.isfile(path)  # noqa: PTH113 - making a Path takes longer than the call

    def _matches(self, name: str) -> list[str]:
        """Images whose path ends in `name`, or else that `name` ends in, as it does if written on another machine.

        A shared base name is not enough: a missing `COVID/1.png` must not become `Normal/1.png`.
        """
        if found := self._by_ending(name.count("/") + 1).get(name):
            return found
        while name := name.partition("/")[2]:
            if found := self._by_path.get(name):
                return found
        return []

    @cached_property
    def _paths(self) -> dict[str, str]:
        """Each image's absolute path, and its folded path from the root."""
        self.tree = self.tree or survey(Path(self.root or "/"), self.out)
        return {f"{self.root}/{path}": _folded(path) for path in self.tree.images}

    @cached_property
    def _by_path(self) -> dict[str, list[str]]:
        return _index(self._paths)

    def _by_ending(self, parts: int) -> dict[str, list[str]]:
        if parts not in self._endings:
            deep = {path: name for path, name in self._paths.items() if name.count("/") >= parts - 1}
            self._endings[parts] = _index({path: "/".join(name.split("/")[-parts:]) for path, name in deep.items()})
        return self._endings[parts]


def _index(names: dict[str, str]) -> dict[str, list[str]]:
    """The paths by name, with and without its extension."""
    index: dict[str, list[str]] = {}
    for path, name in names.items():
        index.setdefault(name, []).append(path)
        if (short := stem(name)) != name:
            index.setdefault(short, []).append(path)
    return index


def _normal(cell: str) -> str:
    return posixpath.normpath(cell.replace("\\", "/"))


def _absolute(folder: str, name: str) -> str:
    if name.startswith("/"):
        return name
    return posixpath.normpath(f"{folder}/{name}") if name.startswith(".") else f"{folder.rstrip('/')}/{name}"


def _folded(name: str) -> str:
    """Windows and macOS mind neither case nor how an accent is encoded, so tables made there do not."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()
