"""A finished sweep's folder: Parquet tables, pictures and provenance, which open without PyTorch or Ray."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow

from raybench.errors import InputError
from raybench.results.formats import FORMAT, parse_provenance
from raybench.results.migrations import later_tables, upgraded
from raybench.results.names import PROVENANCE, picture_name
from raybench.results.notes import Note
from raybench.results.tables import DERIVED, MEASURED, table

PictureKind = Literal["real", "source", "nearest", "saliency", "marks", "masks"]


@dataclass(frozen=True)
class Picture:
    """A sheet of square tiles. All but those of synthetic studies show patients."""

    kind: PictureKind
    title: str
    rows: list[str]
    """What each row of tiles shows."""
    png: bytes


@dataclass(frozen=True, repr=False)
class Results:
    folder: Path
    study: dict[str, Any]
    provenance: dict[str, Any]
    samples: pd.DataFrame
    duplicates: pd.DataFrame
    shortcuts: pd.DataFrame
    search: pd.DataFrame
    snapshots: pd.DataFrame
    fidelity: pd.DataFrame
    distances: pd.DataFrame
    similarity: pd.DataFrame
    copies: pd.DataFrame
    runs: pd.DataFrame
    epochs: pd.DataFrame
    predictions: pd.DataFrame
    attention: pd.DataFrame
    failures: pd.DataFrame
    metrics: pd.DataFrame
    significance: pd.DataFrame
    verdicts: pd.DataFrame

    @property
    def notes(self) -> list[Note]:
        """What was found while reading the data."""
        return [Note.restored(note) for note in self.provenance["notes"]]

    @property
    def pictures(self) -> list[Picture]:
        files = ((self.folder / picture_name(n), about) for n, about in enumerate(self.provenance["pictures"]))
        return [Picture(**about, png=file.read_bytes()) for file, about in files if file.exists()]

    def __repr__(self) -> str:
        return f"<Results in {self.folder}: {', '.join([*MEASURED, *DERIVED])}>"


def load(out: str | Path) -> Results:
    """The results in a sweep's folder, each table as a DataFrame."""
    folder = Path(out).expanduser()
    provenance = read_provenance(folder)
    return Results(folder, provenance["study"], provenance, **read_tables(folder, [*MEASURED, *DERIVED]))


def read_provenance(folder: Path) -> dict[str, Any]:
    """The folder's provenance, in the current format."""
    return upgraded(_stored_provenance(folder))


def _stored_provenance(folder: Path) -> dict[str, Any]:
    try:
        provenance = parse_provenance((folder / PROVENANCE).read_bytes())
    except OSError:
        provenance = None
    if provenance is None:
        raise InputError(f"{folder} holds no finished sweep; run `raybench sweep` with it as --out")
    if provenance["format"] > FORMAT:
        raise InputError(f"{folder} was written by a newer raybench; upgrade to open it")
    return provenance


def read_tables(folder: Path, names: Iterable[str]) -> dict[str, pd.DataFrame]:
    def read(name: str) -> pd.DataFrame:
        try:
            return pd.read_parquet(file := folder / f"{name}.parquet")
        except (OSError, pyarrow.ArrowException):
            remedy = "report" if name in DERIVED else "sweep"
            raise InputError(
                f"{file} is missing or damaged; once it is deleted, `raybench {remedy}` writes it again"
            ) from None

    lacking = later_tables(_stored_provenance(folder))
    return {name: table(name, []) if name in lacking else read(name) for name in names}
