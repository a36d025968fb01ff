"""A finished sweep's folder: Parquet tables, pictures and provenance, which open without PyTorch or Ray."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow

from raybench.errors import InputError
from raybench.results.migrations import FORMAT, upgraded
from raybench.results.notes import Note
from raybench.results.tables import DERIVED, MEASURED

PROVENANCE = "provenance.json"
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
        files = ((picture_file(self.folder, n), about) for n, about in enumerate(self.provenance["pictures"]))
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
    try:
        provenance = parse_provenance((folder / PROVENANCE).read_bytes())
    except OSError:
        provenance = None
    if provenance is None:
        raise InputError(f"{folder} holds no finished sweep; run `raybench sweep` with it as --out")
    if provenance["format"] > FORMAT:
        raise InputError(f"{folder} was written by a newer raybench; upgrade to open it")
    return upgraded(provenance)


def parse_provenance(content: bytes) -> dict[str, Any] | None:
    """None if it is damaged, or another program's file of the same name."""
    try:
        provenance = json.loads(content)
    except ValueError:
        return None
    match provenance:
        case {"format": int(number), "versions": {"raybench": _}} if number >= 2:
            return dict(provenance)
    return None


def read_tables(folder: Path, names: Iterable[str]) -> dict[str, pd.DataFrame]:
    def read(name: str) -> pd.DataFrame:
        try:
            return pd.read_parquet(file := folder / f"{name}.parquet")
        except (OSError, pyarrow.ArrowException):
            remedy = "report" if name in DERIVED else "sweep"
            raise InputError(f"{file} is missing or damaged; `raybench {remedy}` writes it again") from None

    return {name: read(name) for name in names}


def picture_file(folder: Path, index: int) -> Path:
    """Numbered, since a title need not be a valid file name."""
    return folder / "pictures" / f"{index}.png"
