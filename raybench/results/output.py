"""Where a sweep's work and results go, and writing there without losing what was there."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from raybench.errors import InputError
from raybench.results.loading import PROVENANCE
from raybench.results.tables import DERIVED, MEASURED
from raybench.storage.files import Files
from raybench.storage.store import Json, Store

OWN_FILES = [*(f"{name}.parquet" for name in (*MEASURED, *DERIVED)), "report.html", "study.yaml"]
OWN_FOLDERS = ["pictures", "figures", "tables"]
MARK, LOCK = ".raybench", ".raybench.lock"
Sweep = Literal["latest", "published"]
"""The last one that started, or the one whose tables are in the folder."""
_POINTERS = {"latest": "elsewhere", "published": "published"}


@dataclass(frozen=True)
class Output:
    folder: Path
    """Gets the tables and the report, and the store too unless that is remote."""
    remote: Files | None = None
    """Holds the store, and a copy of the tables and the report."""

    @staticmethod
    def choose(out: str | Path | None, study: str, storage: str | None) -> Output:
        """From `--out`, which is a folder or a URI, and the storage that a cluster's file names."""
        name = re.sub(r"[/\\?#]|^\.+$", "-", study)
        if "://" in str(out):
            return Output(Path("reports", name).resolve(), Files(str(out)))
        folder = Path(out or Path("reports", name)).expanduser().resolve()
        return Output(
            folder, Files(storage).inside(re.sub(r"[^\w.-]", "-", folder.name, flags=re.A)) if storage else None
        )

    @staticmethod
    def store_of(out: str, sweep: Sweep) -> Store:
        """The store of a sweep with this `--out`."""
        if "://" in out:
            return Store(Files(out).inside("store").location, patience=0)
        own = Output(Path(out).expanduser().resolve()).local_store
        return Store(moved["location"], patience=0) if (moved := own.record(_POINTERS[sweep])) else own

    def note_store(self, sweep: Sweep) -> None:
        """Leave word for `store_of`."""
        if self.remote:
            self.local_store.keep_record(_POINTERS[sweep], {"location": self.store.files.location})
        else:
            self.local_store.files.delete(f"{_POINTERS[sweep]}.json")

    def __str__(self) -> str:
        return (
            f"Pixels and work: {self.remote}. Results: there and {self.folder}"
            if self.remote
            else f"Results: {self.folder}"
        )

    @cached_property
    def local_store(self) -> Store:
        return Store(str(self.folder / "store"))

    @cached_property
    def store(self) -> Store:
        return Store(self.remote.inside("store").location) if self.remote else self.local_store

    @property
    def log(self) -> Path:
        return self.folder / "ray.log"

    def has_had_jobs(self) -> bool:
        return bool(self.store.files.names("jobs"))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Get ready for a sweep, and hold the folder against others."""
        if self.remote:
            self.store.files.check()
        with locked(self.folder):
            yield

    def mirror(self) -> None:
        """Copy the results to the remote storage, archiving any others that are there."""
        if self.remote:
            here = Files(str(self.folder))
            make_room(self.remote, json.loads((self.folder / PROVENANCE).read_bytes()))
            for name in _results(here):
                self.remote.write(name, here.read(name))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold `folder` against other sweeps. The system lets go of it if this process dies."""
    if not (folder / MARK).exists() and not (folder / PROVENANCE).exists():
        for name in (*OWN_FILES, *OWN_FOLDERS, "store", "phantoms", "ray.log"):
            if (folder / name).exists():
                raise InputError(f"{folder} is not a results folder, and its {name} would be overwritten")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARK).touch()
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another sweep is running in {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    with lock:
        yield


def check_no_sweep(folder: Path) -> None:
    """For commands that write files of the same names as a sweep's."""
    if (folder / PROVENANCE).exists():
        raise InputError(f"{folder} holds a sweep, whose results would be overwritten; choose another folder")


def make_room(files: Files, provenance: Json) -> str:
    """Move other results to `archive/`. Returns the date of these, which is earlier if they were there already."""
    if files.size(PROVENANCE) is None:
        return str(provenance["created"])
    try:
        earlier = dict(json.loads(files.read(PROVENANCE).to_pybytes()))
    except ValueError:  # cut short
        earlier = provenance | {"fingerprint": "damaged"}
    if earlier["fingerprint"] == provenance["fingerprint"]:
        return str(earlier["created"])
    archive = f"archive/{earlier['created'].replace(':', '')}-{earlier['fingerprint'][:8]}"
    for name in _results(files):
        files.move(name, f"{archive}/{name}")
    return str(provenance["created"])


def _results(files: Files) -> list[str]:
    """The provenance comes last, so that moving or copying them can resume."""
    return [*OWN_FILES, *(name for folder in OWN_FOLDERS for name in files.names(folder)), PROVENANCE]


def write_whole(file: Path, content: bytes) -> None:
    """Write `file` whole or not at all."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.draft")
    draft.write_bytes(content)
    draft.replace(file)
