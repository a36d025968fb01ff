"""Reading results of earlier formats as today's. Their files stay as they are."""

from __future__ import annotations

from typing import Any

import pandas as pd

from raybench.tables import MEASURED, table

FORMAT = 2
SINCE_2 = {"duplicates", "shortcuts", "distances", "similarity", "copies", "attention"}


def has_table(name: str, provenance: dict[str, Any]) -> bool:
    return provenance["format"] >= 2 or name not in SINCE_2


def current_provenance(provenance: dict[str, Any]) -> dict[str, Any]:
    if provenance["format"] >= 2:
        return provenance
    study = provenance["study"]
    whole: dict[str, Any] = {"view": study["data"]["view"], "fraction": 1.0, "transform": None, "train": {}}
    scenarios = {name: scenario | whole for name, scenario in study["scenarios"].items()}
    pictures = [
        {"kind": "source" if place else "real", "title": title, "rows": rows}
        for place, (title, rows) in enumerate(provenance["picture_rows"].items())
    ]
    return provenance | {"pictures": pictures, "study": study | {"scenarios": scenarios, "saliency": "none"}}


def current_table(name: str, frame: pd.DataFrame, provenance: dict[str, Any]) -> pd.DataFrame:
    """Counts that were not recorded are 0, and other such values are missing."""
    if provenance["format"] >= 2 or name not in MEASURED:
        return frame
    known = {"view": provenance["study"]["data"]["view"], "fraction": 1.0, "marked": False, "real": 0, "added": 0}
    return table(name, frame.assign(**{key: value for key, value in known.items() if key in MEASURED[name]}))
