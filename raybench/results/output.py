"""Where a sweep's work and results go."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from raybench.errors import InputError
from raybench.results import names
from raybench.results.formats import parse_provenance, study_yaml
from raybench.results.writing import Destination
from raybench.storage.files import Files
from raybench.storage.store import Store

Sweep = Literal["latest", "published"]
"""The last one that started, or the one whose tables are in the folder."""
_POINTERS = {"latest": "elsewhere", "published": "published"}
"""The records in the local store that give the location of another."""


@dataclass(frozen=True)
class Output:
    folder: Path
    """Gets the tables and the report, and the store too unless that is remote."""
    remote: Files | None = None
    """Holds the store, and a copy of the tables and the report."""
    inputs: tuple[Path, ...] = ()
    """The files that the study reads, which are never replaced."""

    @staticmethod
    def choose(out: str | Path | None, study: str, storage: str | None, inputs: Iterable[Path] = ()) -> Output:
        """From `--out`, which is a folder or a URI, and the storage that a cluster's file names."""
        name = re.sub(r"[/\\?#]|^\.+$", "-", study)
        if "://" in str(out):
            return Output(Path("reports", name).resolve(), Files(str(out)), tuple(inputs))
        folder = Path(out or Path("reports", name)).expanduser().resolve()
        remote = Files(storage).inside(re.sub(r"[^\w.-]", "-", folder.name, flags=re.A)) if storage else None
        return Output(folder, remote, tuple(inputs))

    @staticmethod
    def store_of(out: str, sweep: Sweep) -> Store:
        """The store of a sweep with this `--out`. Archived results use the one that they were made with."""
        if "://" in out:
            return Store(Files(out).inside("store").location, patience=0)
        folder = Path(out).expanduser().resolve()
        own = Output(folder).local_store
        if moved := own.record(_POINTERS[sweep]):
            return Store(
                moved["location"] if "://" in moved["location"] else str(folder / moved["location"]), patience=0
            )
        if folder.parent.name == names.ARCHIVE and not (folder / "store").exists():  # format 2 left no record there
            return Output.store_of(str(folder.parents[1]), sweep)
        return own

    def note_store(self, sweep: Sweep) -> None:
        """Record in the local store where a remote one is, for `store_of`."""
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

    @property
    def destination(self) -> Destination:
        return Destination(self.folder, self.inputs)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Refuse now whatever a sweep could not write later, and hold the folder against other sweeps."""
        _check(self.destination, names.WORKING)
        if self.remote:
            self.store.files.check()
            _check(Destination(self.remote), ())
        with locked(self.folder):
            self.destination.claim(names.WORKING)
            yield

    def created(self, fingerprint: str) -> str | None:
        """When the results in the folder were made, if they have this fingerprint."""
        earlier = parse_provenance(self.destination.read(names.PROVENANCE))
        return str(earlier["created"]) if earlier and earlier["fingerprint"] == fingerprint else None

    def publish(self, files: Mapping[str, bytes]) -> None:
        """Write a sweep's tables, pictures, study and provenance, archiving any other results that are there."""
        here = self.destination
        if archive := _archive(here, files[names.PROVENANCE]):
            pointer = self.local_store.record(_POINTERS["published"]) or {"location": "../../store"}
            Output(Path(archive.location)).local_store.keep_record(_POINTERS["published"], pointer)
        self.note_store("published")
        if here.is_input(names.STUDY) and here.read(names.STUDY) != files[names.STUDY]:
            files = {names.RESOLVED if name == names.STUDY else name: content for name, content in files.items()}
        here.write(files, superseding=lambda name: name == names.RESOLVED or names.PICTURES.fullmatch(name))

    def mirror(self) -> None:
        """Copy the results to the remote storage, archiving any others that are there."""
        if self.remote:
            files = self.destination.owned(lambda name: names.is_result(name) and name != names.MODEL)
            if names.RESOLVED in files:
                files[names.STUDY] = files.pop(names.RESOLVED)
            files[names.PROVENANCE] = files.pop(names.PROVENANCE)  # last, as it marks the results as complete
            _archive(there := Destination(self.remote), files[names.PROVENANCE])
            there.write(files, superseding=names.is_result)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold `folder` against other sweeps. The system lets go of it if this process dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / names.LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another sweep is running in {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    with lock:
        yield


def _check(destination: Destination, working: Iterable[str]) -> None:
    """A report's figures and tables avoid the names of the user's files, so only edited ones are in the way."""
    study = names.RESOLVED if destination.is_input(names.STUDY) else names.STUDY
    listed = [name for name in destination.listed() if names.REPORT.fullmatch(name) or names.PICTURES.fullmatch(name)]
    pictures = sorted(
        filter(names.PICTURES.fullmatch, destination.foreign("pictures", "figures", "tables", names.ARCHIVE))
    )
    destination.check([study, names.PROVENANCE, names.PAGE, names.RECORD, *names.TABLES, *listed, *pictures, *working])


def _archive(destination: Destination, provenance: bytes) -> Files | None:
    """Move the results that are there to `archive/`, unless they are those of this `provenance`."""
    earlier, new = parse_provenance(destination.read(names.PROVENANCE)), parse_provenance(provenance)
    if not earlier or not new or earlier["fingerprint"] == new["fingerprint"]:
        return None
    name = re.sub(r"[^\w-]", "", f"{earlier['created']}-{earlier['fingerprint'][:8]}")
    archive = destination.files.inside(f"{names.ARCHIVE}/{name}")
    files = destination.owned(lambda name: names.is_result(name) and name != names.RESOLVED)
    # The folder's own study file may have been edited since, so the archive's comes from the provenance.
    Destination(archive).write(files | {names.STUDY: study_yaml(earlier["study"]).encode()})
    destination.write({}, superseding=names.is_result)
    return archive
