"""The guard and the atomic writer that every command uses.

raybench replaces or removes a file only if its folder's manifest has that file's digest, and never one of the running
command's inputs. A file appears whole or not at all.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from raybench.errors import InputError, some
from raybench.results.formats import checksum
from raybench.results.migrations import unlisted_files
from raybench.results.names import MANIFEST, PROVENANCE, WORKING
from raybench.storage.files import Files


class _Manifest(BaseModel):
    files: dict[str, list[str]] = {}
    """Each file's SHA-256. While a file is being replaced, both the old and the new one."""
    claimed: list[str] = []


class Destination:
    """A folder or URI that results are written to. `inputs` are the files that the command reads."""

    def __init__(self, location: Path | Files, inputs: Iterable[Path] = ()) -> None:
        self.files = location if isinstance(location, Files) else Files(str(location.expanduser().absolute()))
        self._inputs = [file for file in inputs if file.is_file()]
        self._fetched: dict[str, bytes | None] = {}

    def read(self, name: str) -> bytes | None:
        """None if there is no such file. A remote one is fetched once."""
        if not self.files.remote:
            return self._path(name).read_bytes() if self._path(name).is_file() else None
        if name not in self._fetched:
            try:
                self._fetched[name] = bytes(self.files.read(name))
            except FileNotFoundError:
                self._fetched[name] = None
        return self._fetched[name]

    def listed(self) -> list[str]:
        """The names that raybench has written. Their files may have changed since."""
        return list(self._manifest().files)

    def owned(self, wanted: Callable[[str], object]) -> dict[str, bytes]:
        """The files with `wanted` names that are as raybench wrote them."""
        listed = self._manifest().files
        contents = {name: self.read(name) for name in filter(wanted, listed)}
        return {name: data for name, data in contents.items() if data is not None and checksum(data) in listed[name]}

    def foreign(self, *folders: str) -> set[str]:
        """The names in these subfolders that raybench never wrote."""
        self.check(folder for folder in folders if self.files.size(folder) is not None)  # a file in a folder's place
        return {name for folder in folders for name in self.files.names(folder)} - set(self.listed())

    def is_input(self, name: str) -> bool:
        return self._is_local(name) and any(map(self._path(name).samefile, self._inputs))

    def check(self, names: Iterable[str]) -> None:
        """Refuse, unless each name is free or holds what raybench wrote."""
        manifest, refused = self._manifest(), dict[str, list[str]]()
        for name in dict.fromkeys(names):
            if reason := self._obstacle(name, manifest):
                refused.setdefault(reason, []).append(name)
        if refused:
            clauses = (f"{some(names, 3)} would be overwritten ({reason})" for reason, names in refused.items())
            remedy = "move or delete what is in the way, or choose another folder"
            raise InputError(f"in {self.files}, {', and '.join(clauses)}; {remedy}")

    def check_no_sweep(self) -> None:
        """For commands whose files have the same names as a sweep's."""
        if PROVENANCE in self.listed():
            raise InputError(f"{self.files} holds a sweep, whose results would be overwritten; choose another folder")

    def claim(self, names: Iterable[str]) -> None:
        """Reserve these names for files and folders that change all the time."""
        manifest = self._manifest()
        if new := [name for name in names if name not in manifest.claimed]:
            self.check(new)
            manifest.claimed += new
        self._save(manifest)

    def write(self, files: Mapping[str, bytes], superseding: Callable[[str], object] = lambda name: False) -> None:
        """Write `files` in order, or refuse all. Then remove raybench's other files with `superseding` names."""
        changed = {name: content for name, content in files.items() if self.read(name) != content}
        self.check(changed)
        stale = [
            name for name in self.owned(lambda name: name not in files and superseding(name)) if not self.is_input(name)
        ]
        manifest, digests = self._manifest(), {name: [checksum(content)] for name, content in files.items()}
        if changed:  # if this is cut short, the next command must know every version that may be there
            manifest.files |= {name: manifest.files.get(name, []) + digests[name] for name in changed}
            self._save(manifest)
        for name, content in changed.items():
            self._put(name, content)
        for name in sorted(stale, key=lambda name: name == PROVENANCE):  # last, so that archiving can resume
            self.files.delete(name)
            self._fetched[name] = None
        gone = {name for name in manifest.files if superseding(name) and self.read(name) is None}
        manifest.files = {name: each for name, each in manifest.files.items() if name not in gone} | digests
        self._save(manifest)

    def _obstacle(self, name: str, manifest: _Manifest) -> str | None:
        if self.is_input(name):
            return "this command's input"
        if name in manifest.claimed:
            return None
        if self._is_local(name) and not self._path(name).is_file():
            return "not written by raybench"
        content = self.read(name)
        if not content or checksum(content) in manifest.files.get(name, ()):  # an empty file has nothing to lose
            return None
        return "changed since raybench wrote it" if name in manifest.files else "not written by raybench"

    def _manifest(self) -> _Manifest:
        stored = self.read(MANIFEST)
        with suppress(ValidationError):
            return _Manifest.model_validate_json(stored or b"")
        files = unlisted_files(self.read, self.files.remote)
        swept = stored is not None or PROVENANCE in files  # format 2 marked a sweep's folder with an empty manifest
        return _Manifest(files={name: [each] for name, each in files.items()}, claimed=list(WORKING) if swept else [])

    def _save(self, manifest: _Manifest) -> None:
        if (content := manifest.model_dump_json(indent=1).encode()) != self.read(MANIFEST):
            self._put(MANIFEST, content)

    def _put(self, name: str, content: bytes) -> None:
        if self.files.remote:
            self.files.write(name, content)  # an object appears only when its upload is complete
            self._fetched[name] = content
        else:
            _write_whole(self._path(name), content)

    def _path(self, name: str) -> Path:
        return Path(self.files.location, name)

    def _is_local(self, name: str) -> bool:
        return not self.files.remote and self._path(name).exists()


def check_new(file: Path) -> None:
    if os.path.lexists(file):
        raise InputError(f"{file} exists; name a new file")


def write_new(file: Path, content: bytes) -> None:
    """Write a file that the user named, which must not exist."""
    check_new(file)
    _write_whole(file, content)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A draft folder, whose content moves to `folder` only if all goes well. That must be new or empty."""
    existed = os.path.lexists(folder)
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; choose a new one")
    (draft := folder / _draft_name()).mkdir(parents=True)
    try:
        yield draft
        for entry in draft.iterdir():
            check_new(folder / entry.name)
            entry.rename(folder / entry.name)
    finally:
        shutil.rmtree(draft)
        if not existed and not any(folder.iterdir()):
            folder.rmdir()


def _write_whole(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(_draft_name())
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _draft_name() -> str:
    return f".{uuid4().hex}.draft"
