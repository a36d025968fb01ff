"""Finding the images below a folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from raybench.data.images import VOLUME_SUFFIXES, VOLUMES, is_image
from raybench.data.layouts.listing import check_counts
from raybench.errors import InputError

CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "dicomdir"}

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Folder:
    parts: Parts
    folders: list[str]
    """The names of those in it."""
    images: list[str]
    """Paths from the root, like `others`."""
    others: list[str]


def walk(root: Path, ignore: Path | None = None, enter: Callable[[Parts], bool] | None = None) -> Iterator[Folder]:
    """Each folder, the root first, without clutter. `ignore` is where results are written."""
    count = 0
    waiting: list[tuple[Parts, tuple[Path, ...]]] = [((), (root.resolve(),))]
    while waiting:
        parts, trail = waiting.pop()  # the trail is where each part really lies
        folder, prefix = Folder(parts, [], [], []), "".join(f"{part}/" for part in parts)
        for entry in _entries(trail[-1]):
            if _surely(entry.is_dir):
                inner = Path(entry).resolve() if entry.is_symlink() else Path(entry)
                loops = entry.is_symlink() and any(passed.is_relative_to(inner) for passed in trail)
                if not loops and not _holds_results(inner, ignore):
                    folder.folders.append(entry.name)
                    if enter is None or enter((*parts, entry.name)):
                        waiting.append(((*parts, entry.name), (*trail, inner)))
            else:
                (folder.images if is_image(entry) else folder.others).append(prefix + entry.name)
                check_counts(root, images=(count := count + 1))
        yield folder


def look(folder: Path, ignore: Path | None = None) -> Folder:
    """What lies in one folder."""
    return next(walk(folder, ignore))


def refuse_volumes(root: Path, others: list[str]) -> None:
    """Where no image was found, volumes are the likely cause."""
    if volume := next((path for path in sorted(others) if path.lower().endswith(VOLUME_SUFFIXES)), None):
        raise InputError(f"{root / volume}: {VOLUMES}")


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            # Office keeps a `~$` file beside each that is open.
            yield from (e for e in entries if not e.name.startswith((".", "~$")) and e.name.lower() not in CLUTTER)
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None


def _surely(test: Callable[[], bool]) -> bool:
    """What cannot be opened is counted among the other files."""
    try:
        return test()
    except OSError:
        return False


def _holds_results(folder: Path, results: Path | None) -> bool:
    return results is not None and (folder == results or (folder.name == "reports" and folder == results.parent))
