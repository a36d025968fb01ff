"""From what a table calls a file to where it lies."""

from __future__ import annotations

import os
import posixpath
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from raybench.data.layouts.listing import split_named
from raybench.data.layouts.masks import separate, stem
from raybench.data.layouts.tree import walk
from raybench.errors import InputError, some


class Locator:
    """Finds files from a table's folder. The folder is searched only if some name is not a path."""

    def __init__(self, table: Path, ignore: Path | None) -> None:
        self.table, self.ignore = table, ignore
        self.folder = table.parent.resolve().as_posix()

    def find(self, cell: str, label: str, split: str | None, mask: bool = False) -> str:
        """An absolute path. That of a file which is nowhere is kept, so that all missing files are named together."""
        name = posixpath.normpath(cell.replace("\\", "/"))
        if os.path.isfile(given := self._absolute(name)):  # noqa: PTH113 - making a Path takes longer than the call
            return given
        matches = self._matches(_folded(name))
        if len(matches) > 1:
            matches = separate(matches)[mask] or matches
            matches = [path for path in matches if _folded(label) in _folded(path).split("/")] or matches
            matches = [path for path in matches if split and split in map(split_named, path.split("/"))] or matches
        if len(matches) > 1:
            raise InputError(
                f"'{cell}' in {self.table} could be any of {some(sorted(matches), 3)}; give its whole path"
            )
        if matches:
            return self._absolute(matches[0])
        above = self._absolute(posixpath.join("..", name))  # the table may have a folder of its own
        return above if Path(above).is_file() else given

    def _absolute(self, name: str) -> str:
        return name if name.startswith("/") else posixpath.normpath(f"{self.folder}/{name}")

    def _matches(self, name: str) -> list[str]:
        """Images whose path ends in `name`, or else that `name` ends in, as it does if written on another machine.

        A shared base name is not enough: a missing `COVID/1.png` must not become `Normal/1.png`.
        """
        if name in self._by_ending:
            return self._by_ending[name]
        for ending in _endings(name):
            if whole := [path for path in self._by_ending.get(ending, ()) if path.count("/") == ending.count("/")]:
                return whole
        return []

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for folder in walk(Path(self.folder), self.ignore):
            for path in folder.images:
                for ending in _endings(_folded(path)):
                    for spelling in {ending, stem(ending)}:
                        index.setdefault(spelling, []).append(path)
        return index


def _folded(name: str) -> str:
    """Windows and macOS mind neither case nor how an accent is encoded, so tables made there do not."""
    return unicodedata.normalize("NFC", name).casefold()


def _endings(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.partition("/")[2]
