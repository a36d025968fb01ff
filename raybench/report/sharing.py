"""Results without what could identify a patient or a machine: pictures, file names, paths and hosts."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import pandas as pd

from raybench.results.loading import Results
from raybench.results.tables import DERIVED, MEASURED

HIDDEN = "(hidden)"

_PRIVATE = {"path", "pairs", "weights", "source", "group", "exclude"}
_KEYWORDS = ("pretrained", "none", "detect", "<phantoms>")
_PATH = re.compile(r"(?<![^\s:='\"(])(?:~?/|[A-Za-z]:\\|\w+://)[^\s/]\S*")
_EXAMPLES = re.compile(r"(, such as |(?<=not used): ).*", re.DOTALL)
_ORIGIN = re.compile(
    r"^.*(?= was read with | names no classes)|((?<=inside the folder )|(?<=COVIDx lists )).*(?=\.$)", re.DOTALL
)
"""Where notes name files: as examples at their end, or as what the labels were read from."""
_PUBLIC = ("format", "created", "data_fingerprint", "synthetic", "versions", "segmenter")
_HARDWARE = ("system", "cores", "memory", "devices")


def anonymous(results: Results) -> Results:
    """Sample ids, groups and hosts stay in the tables, since no section shows them but the list of duplicates."""
    given = results.provenance
    provenance = {key: given[key] for key in _PUBLIC if key in given} | {
        "shared": True,
        "pictures": [],
        "notes": _sentences(given["notes"]),
        "fitted": _sentences(given.get("fitted", ())),
        "hardware": {key: value for key, value in given["hardware"].items() if key in _HARDWARE},
    }
    # timm can load a model by a name that holds a path, and a feature network's title names its file of weights.
    names = {name: f"model {n}" for n, name in enumerate(map(_title, results.study["models"]), 1) if _PATH.search(name)}
    tables = {name: _renamed(getattr(results, name), names) for name in (*MEASURED, *DERIVED)}
    weights = results.study["quality"]["features"]["weights"]
    for name in ("snapshots", "distances"):
        features = tables[name]["features"].str.replace(_PATH, HIDDEN, regex=True)
        if weights not in _KEYWORDS:
            features = features.str.replace(PurePath(weights).name, "own weights", regex=False)
        tables[name] = tables[name].assign(features=features)
    failures = tables["failures"]
    tables |= {
        "samples": tables["samples"].assign(note=pd.NA),
        "duplicates": tables["duplicates"].assign(sample_a=pd.NA, sample_b=pd.NA),
        "failures": failures.assign(error=pd.NA, name=failures["name"].str.replace(_PATH, HIDDEN, regex=True)),
    }
    study = _without_paths(results.study) | {"positive": results.study["positive"]}
    return replace(results, study=study, provenance=provenance, **tables)


def _title(model: dict[str, Any]) -> str:
    return str(model.get("label") or model["name"])


def _renamed(table: pd.DataFrame, models: dict[str, str]) -> pd.DataFrame:
    return table.replace({column: models for column in ("model", "model_a", "model_b") if column in table and models})


def _sentences(notes: Iterable[str]) -> list[str]:
    return [_PATH.sub(HIDDEN, _ORIGIN.sub(HIDDEN, _EXAMPLES.sub(".", note))) for note in notes]


def _without_paths(value: Any, private: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(each, key in _PRIVATE) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(each, private) for each in value]
    if isinstance(value, str) and value not in _KEYWORDS and (private or _PATH.search(value)):
        return HIDDEN
    return value
