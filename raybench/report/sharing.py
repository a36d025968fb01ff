"""Results without what could identify a patient, a file or a machine.

Everything here is an allow-list. Text is shared only from the keys and columns that are named below, so one that is
added to raybench later is hidden until it is listed.
"""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from raybench.results.loading import Results
from raybench.results.tables import DERIVED, MEASURED
from raybench.storage.store import Json

HIDDEN = "(hidden)"
MIN_PATIENTS, MAX_SUBGROUPS = 11, 10
"""A subgroup is named only if it has so many patients, in a column of so few values: any other may be an identifier."""

_PROVENANCE = ("format", "created", "data_fingerprint", "synthetic", "versions", "classes", "segmenter", "scale")
_HARDWARE = ("system", "cores", "memory", "devices")
_CHOICES = ("optimizer", "head", "head_init", "effort", "class_weights", "schedule", "keep")
"""The training settings that take one of raybench's own words."""
_COLUMNS = {
    *("model", "scenario", "source", "view", "split", "label", "predicted", "probe", "metric", "method", "stage"),
    *("label_a", "label_b", "split_a", "split_b", "set_a", "set_b", "device", "key"),
}
"""The text columns of the measured tables that hold the study's own names, or raybench's."""
_SEARCHED = {*_CHOICES, "amount", "interpolation"}
"""The searched settings whose text is shown. Their columns may begin with a source's name and a dot."""
_IDENTIFIERS = ("sample_id", "group")

# The rules for a study's values. A tuple lists the words that are shown. A dict has a rule for each key that is shown,
# or under "*" for all others. Without a rule, a mapping is hidden with its keys, and so is any text.
_ALL = "all"
_NUMBERS = "numbers"
"""Shows numbers, and grids and ranges of them."""
_SEARCH_FORMS = {"grid", "range", "integers", "log"}
_TRAIN = dict.fromkeys(_CHOICES, _ALL) | {"*": _NUMBERS}
_BACKBONE = {"name": "architecture", "weights": ("pretrained", "none"), "size": _NUMBERS}
_STUDY: Json = {
    **dict.fromkeys(["name", "metric", "positive", "score_by", "saliency", "tracking"], _ALL),
    **dict.fromkeys(["fit", "fractions", "seeds", "margin"], _NUMBERS),
    "data": {
        **dict.fromkeys(["size", "view", "colour", "window", "pad", "unreadable", "two_level"], _ALL),
        "path": ("<phantoms>",),
        "split": {"*": _NUMBERS},
        "subgroups": _ALL,
        "external": {"*": {"same_ids": _NUMBERS}},
        "marks": {"source": ("detect",), "test": _NUMBERS},
        "segmenter": {"encoder": _BACKBONE, "*": _NUMBERS},
    },
    "sources": {
        "*": {
            "kind": _ALL,
            "classes": _ALL,
            "replicates": _ALL,
            "interpolation": ("bilinear", "bicubic"),
            "*": _NUMBERS,
        }
    },
    "scenarios": {
        "*": {
            **dict.fromkeys(["add", "view", "against"], _ALL),
            "transform": "transform",
            "train": _TRAIN,
            "*": _NUMBERS,
        }
    },
    "models": _BACKBONE | _TRAIN | {"label": _ALL},
    "train": _TRAIN,
    "search": {"model": "architecture", "*": _NUMBERS},
    "quality": {"features": _BACKBONE, "*": _NUMBERS},
    "gpu": {"*": _NUMBERS},
}
_ARCHITECTURE = re.compile(r"(hf[-_]hub:[\w.-]+/)?[\w.-]+")
"""timm also loads models by names that hold a path."""
_PLAIN_VALUE = re.compile(r"[\w <>=≤≥+,()–-]{1,40}|\d+\.\d+")


def anonymous(results: Results) -> Results:
    """What the shared report is made from. Sample and patient ids become numbers, so that the tables still join."""
    study, given = _study(results.study), results.provenance
    provenance = {key: given[key] for key in _PROVENANCE if key in given} | {
        "shared": True,
        "pictures": [],
        "fitted": [],
        "notes": [replace(note, private=()).stored() for note in results.notes],
        "hardware": {key: value for key, value in given["hardware"].items() if key in _HARDWARE},
    }
    measured = {name: getattr(results, name) for name in MEASURED}
    numbers = {
        column: _numbered([table[column] for table in measured.values() if column in table]) for column in _IDENTIFIERS
    }
    tables = {name: _table(name, table, numbers) for name, table in measured.items()}
    tables["samples"] = tables["samples"].assign(**_subgroups(results.samples))
    failed = results.failures["name"]
    tables["failures"] = tables["failures"].assign(name=failed.where(failed.isin(list(study["sources"])), HIDDEN))
    features = results.study["quality"]["features"]
    for name in ("snapshots", "distances"):
        titles = measured[name]["features"]
        tables[name] = tables[name].assign(features=titles if features == study["quality"]["features"] else HIDDEN)
    # The derived tables come from the predictions, and hold no text but the study's names and raybench's words.
    tables |= {name: getattr(results, name) for name in DERIVED}
    models = dict(zip(map(_title, results.study["models"]), map(_title, study["models"]), strict=True))
    renamed = {name: _renamed(table, models) for name, table in tables.items()}
    return replace(results, study=study, provenance=provenance, **renamed)


def _study(study: Json) -> Json:
    shown = _shown(study, _STUDY)
    for number, model in enumerate(shown["models"], 1):
        if _title(model) == HIDDEN:
            model["label"] = f"model {number}"
    return dict(shown)


def _shown(value: Any, rule: Any) -> Any:
    """`value` with all that `rule` does not allow replaced by `HIDDEN`."""
    match value:
        case _ if rule == _ALL:
            return value
        case list() | tuple():
            return [_shown(each, rule) for each in value]
        case dict() if isinstance(rule, dict):
            return {key: _shown(each, rule.get(key, rule.get("*"))) for key, each in value.items()}
        case dict() if rule == "transform":
            return _shown(value, {"*": {"*": _NUMBERS}})
        case dict() if rule == _NUMBERS and value.keys() <= _SEARCH_FORMS:
            return _shown(value, {"*": _NUMBERS})
        case dict():
            return {HIDDEN: HIDDEN} if value else {}
        case str() if rule in ("architecture", "transform"):
            return value if _ARCHITECTURE.fullmatch(value) else HIDDEN
        case str():
            return value if isinstance(rule, tuple) and value in rule else HIDDEN
    return value if rule or value is None or isinstance(value, bool) else HIDDEN


def _numbered(columns: list[pd.Series]) -> dict[str, str]:
    """A number for each id. They sort as the ids do, so that seeded resampling gives the same intervals."""
    ids = sorted(pd.concat(columns).dropna().unique())
    return {each: f"{number:09}" for number, each in enumerate(ids)}


def _table(name: str, table: pd.DataFrame, numbers: dict[str, dict[str, str]]) -> pd.DataFrame:
    public = _COLUMNS & MEASURED[name].keys()
    if name == "search":
        public |= {column for column in table if column.rpartition(".")[2] in _SEARCHED}
    text = [column for column in table.select_dtypes(exclude=["number", "bool"]) if column not in public]
    blank = pd.Series(pd.NA, table.index, "string")
    return table.assign(
        **{
            column: table[column].map(numbers[column]).astype("string") if column in numbers else blank
            for column in text
        }
    )


def _subgroups(samples: pd.DataFrame) -> dict[str, pd.Series]:
    shown = {}
    for column, values in samples.filter(regex="^subgroup_").astype("string").items():
        patients = samples["group"].groupby(values).nunique()
        common = patients.index[patients >= MIN_PATIENTS] if len(patients) <= MAX_SUBGROUPS else []
        shown[column] = values.where(values.isna() | values.isin(list(filter(_PLAIN_VALUE.fullmatch, common))), HIDDEN)
    return shown


def _title(model: Json) -> str:
    return str(model.get("label") or model["name"])


def _renamed(table: pd.DataFrame, models: dict[str, str]) -> pd.DataFrame:
    changed = {old: new for old, new in models.items() if old != new}
    return table.replace({column: changed for column in ("model", "model_a", "model_b") if column in table and changed})
