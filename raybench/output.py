"""Writing to a results folder without losing what was there."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from raybench.errors import InputError
from raybench.results import DERIVED, MEASURED

OWN_FILES = [*(f"{name}.parquet" for name in (*MEASURED, *DERIVED)), "pictures", "report.html", "study.yaml"]
LOCK = ".raybench.lock"


def results_folder(out: str | Path | None, study: str) -> Path:
    if "://" in str(out):
        raise InputError(f"--out must be a folder on this machine, not {out}")
    return Path(out or Path("reports", re.sub(r"[/\\]|^\.+$", "-", study))).expanduser().resolve()


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold `folder` against other sweeps. The system lets go of it if this process dies."""
    if not (folder / LOCK).exists() and not (folder / "provenance.json").exists():
        for name in (*OWN_FILES, "store", "phantoms", "ray.log"):
            if (folder / name).exists():
                raise InputError(f"{folder} is not a results folder, and its {name} would be overwritten")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another sweep is running in {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    with lock:
        yield


def archive(folder: Path, name: str) -> None:
    """Move the current tables and report to `archive/<name>`. The provenance goes last, so this can resume."""
    target = folder / "archive" / name
    target.mkdir(parents=True, exist_ok=True)
    for file in (*OWN_FILES, "provenance.json"):
        if (folder / file).exists():
            (folder / file).rename(target / file)


def replace(file: Path, content: bytes) -> None:
    """Write `file` whole or not at all."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.draft")
    draft.write_bytes(content)
    draft.replace(file)
