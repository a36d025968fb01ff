"""A finished sweep's folder: Parquet tables, pictures and provenance, which open without PyTorch or Ray."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow

from raybench.errors import InputError

FORMAT = 1
PROVENANCE = "provenance.json"

_RUN = {"model": "string", "scenario": "string", "seed": "int64"}
MEASURED = {
    "samples": dict.fromkeys(["sample_id", "path", "label", "group", "split", "note"], "string"),
    "search": {"source": "string", "score": "float64", "epochs": "int64", "selected": "bool"},
    "snapshots": {
        "source": "string",
        "kimg": "float64",
        "label": "string",
        "fid": "float64",
        "kid": "float64",
    }
    | {"features": "string", "selected": "bool"},
    "runs": _RUN
    | {"best": "bool", "steps": "int64", "seconds": "float64", "device": "string"}
    | {"host": "string", "epoch": "int64", "improving": "bool"},
    "epochs": _RUN
    | {"epoch": "int64"}
    | dict.fromkeys(["train_loss", "train_accuracy", "val_loss", "val_accuracy", "val_score"], "float64"),
    "predictions": _RUN | dict.fromkeys(["split", "sample_id", "group", "label", "predicted"], "string"),
    "failures": dict.fromkeys(["stage", "name", "model", "scenario", "error"], "string"),
}
"""The tables that a sweep measures, with the columns that they always have."""
DERIVED = ("metrics", "significance", "verdicts")
"""The tables that are computed from `predictions`."""


@dataclass(frozen=True, repr=False)
class Results:
    folder: Path
    study: dict[str, Any]
    provenance: dict[str, Any]
    samples: pd.DataFrame
    search: pd.DataFrame
    snapshots: pd.DataFrame
    runs: pd.DataFrame
    epochs: pd.DataFrame
    predictions: pd.DataFrame
    failures: pd.DataFrame
    metrics: pd.DataFrame
    significance: pd.DataFrame
    verdicts: pd.DataFrame

    @property
    def pictures(self) -> dict[str, bytes]:
        """PNG sheets of real images, then of each source's."""
        files = {name: picture_file(self.folder, n) for n, name in enumerate(self.provenance["picture_rows"])}
        return {name: file.read_bytes() for name, file in files.items() if file.exists()}

    def __repr__(self) -> str:
        return f"<Results in {self.folder}: {', '.join([*MEASURED, *DERIVED])}>"


def load(out: str | Path) -> Results:
    """The results in a sweep's folder, each table as a DataFrame."""
    folder = Path(out).expanduser()
    provenance = read_provenance(folder)
    return Results(folder, provenance["study"], provenance, **read_tables(folder, [*MEASURED, *DERIVED]))


def read_provenance(folder: Path) -> dict[str, Any]:
    try:
        provenance = dict(json.loads((folder / PROVENANCE).read_bytes()))
    except (OSError, ValueError):
        raise InputError(f"{folder} holds no finished sweep; run `raybench sweep` with it as --out") from None
    if provenance["format"] > FORMAT:
        raise InputError(f"{folder} was written by a newer raybench; upgrade to open it")
    return provenance


def read_tables(folder: Path, names: Iterable[str]) -> dict[str, pd.DataFrame]:
    def read(name: str) -> pd.DataFrame:
        try:
            return pd.read_parquet(file := folder / f"{name}.parquet")
        except (OSError, pyarrow.ArrowException):
            remedy = "report" if name in DERIVED else "sweep"
            raise InputError(f"{file} is missing or damaged; `raybench {remedy}` writes it again") from None

    return {name: read(name) for name in names}


def picture_file(folder: Path, place: int) -> Path:
    """Numbered, since a source's name need not be a valid file name."""
    return folder / "pictures" / f"{place}.png"


def table(name: str, rows: pd.DataFrame | Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """`rows` with the table's fixed columns first, typed even if it is empty."""
    frame, fixed = pd.DataFrame(rows), MEASURED[name]
    return frame.reindex(columns=list(dict.fromkeys([*fixed, *frame.columns]))).astype(fixed)
