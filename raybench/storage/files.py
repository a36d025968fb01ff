"""Files in a folder or under a URI such as `s3://bucket/study`. Each appears whole or not at all."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import pyarrow
from filelock import FileLock
from pyarrow import fs

from raybench.errors import InputError
from raybench.storage import s3

T = TypeVar("T")

OUTAGE = 600
"""For how many seconds a failing object store is waited for."""
DRAFTS = "scratch/drafts"


class Files:
    def __init__(self, location: str, patience: float = OUTAGE) -> None:
        self.location, self.patience = location.rstrip("/"), patience
        self.remote = "://" in location

    def __str__(self) -> str:
        """The location without its options or any password."""
        scheme, separator, rest = self.location.partition("://")
        return scheme + separator + rest.partition("?")[0].rpartition("@")[2]

    def inside(self, name: str) -> Files:
        path, mark, options = self.location.partition("?") if self.remote else (self.location, "", "")
        return Files(f"{path.rstrip('/')}/{name}{mark}{options}", self.patience)

    def check(self) -> None:
        """Refuse at once a place that cannot be written to, where later failures would be waited out."""
        hasty, name = Files(self.location, patience=0), f"{DRAFTS}/{uuid4().hex}.check"
        try:
            hasty.write(name, b"")
            hasty.delete(name)
        except (OSError, pyarrow.ArrowException) as error:
            raise InputError(f"cannot write to {self}: {str(error).replace(self.location, str(self))}") from None

    def size(self, name: str) -> int | None:
        """None if there is no such file."""
        self._refresh(name)
        size: int | None = self._do(lambda system, root: system.get_file_info(f"{root}/{name}")).size
        return size

    def read(self, name: str, cached: bool = False) -> pyarrow.Buffer:
        """A file's content, memory-mapped where it can be, so that a machine's processes share one copy.

        With `cached`, a remote file is fetched once per machine, and must never change.
        """
        if cached and self.remote:
            copies = _copies()
            with FileLock(f"{copies}/lock"):
                if copies.size(name) is None:
                    copies.write(name, self.read(name))
            return copies.read(name)

        def read(system: fs.FileSystem, root: str) -> pyarrow.Buffer:
            with system.open_input_file(f"{root}/{name}") as file:
                return file.read_buffer()

        self._refresh(name)
        return self._do(read)

    def write(self, name: str, *parts: Any) -> int:
        """Write these buffers as one file, and return its size."""

        def put(system: fs.FileSystem, path: str) -> int:
            with system.open_output_stream(path) as file:
                return sum(file.write(part) for part in parts)

        def put_and_rename(system: fs.FileSystem, root: str) -> int:
            draft = f"{DRAFTS}/{uuid4().hex}"
            self._make_parents(draft, name)
            try:
                size = put(system, f"{root}/{draft}")
                system.move(f"{root}/{draft}", f"{root}/{name}")
            finally:
                self.delete(draft)  # which a full disk leaves behind
            return size

        # An object appears only when its upload is complete.
        return self._do((lambda system, root: put(system, f"{root}/{name}")) if self.remote else put_and_rename)

    def names(self, folder: str, recursive: bool = False) -> list[str]:
        """What is directly in `folder`, or if `recursive`, the files at any depth."""

        def names(system: fs.FileSystem, root: str) -> list[str]:
            found = system.get_file_info(fs.FileSelector(f"{root}/{folder}", True, recursive))
            return [info.path.removeprefix(f"{root}/") for info in found if info.is_file or not recursive]

        self._refresh(folder)
        return self._do(names)

    def move(self, name: str, to: str) -> None:
        self._make_parents(to)
        with suppress(FileNotFoundError):
            self._do(lambda system, root: system.move(f"{root}/{name}", f"{root}/{to}"))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._do(lambda system, root: system.delete_file(f"{root}/{name}"))

    def delete_folder(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._do(lambda system, root: system.delete_dir(f"{root}/{name}"))

    def _refresh(self, name: str) -> None:
        """NFS remembers for a minute that a file was absent, unless its folder is opened: see nfs(5)."""
        if self.remote or Path(self.location, name).exists():
            return
        with suppress(OSError):  # at the first folder that really is absent
            for folder in reversed(Path(name).parents):
                os.close(os.open(Path(self.location, folder), os.O_RDONLY))

    def _make_parents(self, *names: str) -> None:
        for name in () if self.remote else names:
            Path(self.location, name).parent.mkdir(parents=True, exist_ok=True)

    def _do(self, operation: Callable[[fs.FileSystem, str], T]) -> T:
        deadline, pause = time.monotonic() + self.patience * self.remote, 0.5
        while True:
            try:
                return operation(*(s3.connect if self.location.startswith("s3://") else _connect)(self.location))
            except OSError as error:
                final = isinstance(error, FileNotFoundError | PermissionError) or "ACCESS_DENIED" in str(error)
                if final or time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, 10)


@cache
def _connect(location: str) -> tuple[fs.FileSystem, str]:
    """Each process connects for itself, with its own credentials."""
    return fs.FileSystem.from_uri(location) if "://" in location else (fs.LocalFileSystem(use_mmap=True), location)


def _copies() -> Files:
    """This user's private folder for copies of remote files."""
    folder = Path(tempfile.gettempdir(), f"raybench-pixels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    return Files(str(folder))
