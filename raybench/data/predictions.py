"""A user's table of predictions, from a file or a DataFrame, with its columns and values given their usual names."""

import re
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from raybench.data import patients
from raybench.data.layouts.columns import USUAL, split_column
from raybench.data.layouts.listing import split_named
from raybench.data.patient_paths import infer_patients
from raybench.data.spreadsheet import as_text, header_key, read_table
from raybench.errors import InputError, some
from raybench.results.notes import Note
from raybench.stats.arrange import DEFAULTS, REQUIRED, check_columns

COLUMNS = {header_key(name): name for name in (*REQUIRED, *DEFAULTS, "group", "fold")}
_SYNONYMS = {
    "predicted": ["prediction pred ypred predictedlabel predictedclass predlabel predclass"],
    "label": ["ytrue truth groundtruth truelabel trueclass actual", *USUAL["label"]],
    "sample_id": USUAL["path"],
}
"""Other headers of these columns, in ranks from the surest."""
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


def read_predictions(given: pd.DataFrame | str | Path) -> tuple[pd.DataFrame, list[Note]]:
    """The table without its training rows, and notes on how it was read. `stats.arrange` checks the rest."""
    table = given.set_axis(range(1, len(given) + 1)) if isinstance(given, pd.DataFrame) else _read(Path(given))
    table = _named(table.rename(columns=as_text))
    if "fold" in table and all(map(split_named, _distinct(table["fold"]))) and len(table):
        table = table.rename(columns={"fold": "phase"})
    table = _with_splits(_with_classes(table))
    table, notes = _with_patients(table)
    training = table["split"] == "train" if "split" in table else pd.Series(False, table.index)
    if training.any():
        if training.all():
            raise InputError("all the predictions are for training images, and a verdict needs a test set")
        notes.append(Note(f"Rows left out (training images): {training.sum():,}", topic="excluded"))
    return table[~training], notes + _leaks(table, training)


def class_name(value: object) -> str:
    """1 and 1.0 are one class, since pandas and spreadsheets turn integers into floats unasked."""
    name = as_text(value)
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(name)) else name


def _read(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"there is no file of predictions at {path}")
    table = read_table(path, COLUMNS)
    if table.empty:
        raise InputError(f"{path} holds no predictions")
    return table


def _named(table: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns=lambda header: COLUMNS.get(header_key(header), header))
    for name, ranks in _SYNONYMS.items():
        ranked = ([header for header in table if header_key(header) in rank.split()] for rank in ranks)
        if name not in table and (headers := next(filter(None, ranked), None)):
            if len(headers) > 1:
                raise InputError(f"several columns could be '{name}': {some(headers)}. Give one of them that name")
            table = table.rename(columns={headers[0]: name})
    check_columns(table)
    return table


def _with_classes(table: pd.DataFrame) -> pd.DataFrame:
    """Labels, predictions and the headers of probabilities, with each class spelled in one way."""
    table = table.assign(label=_respelled(table["label"], lambda texts: list(map(class_name, texts))))
    labels = _distinct(table["label"])
    numbers = [(float(label.replace(",", ".")), label) for label in labels if _NUMBER.fullmatch(label)]

    def spelled(text: str) -> str:
        name = class_name(text)
        equal = [
            label for number, label in numbers if _NUMBER.fullmatch(name) and number == float(name.replace(",", "."))
        ]
        return equal[0] if len(equal) == 1 else name

    table = table.assign(predicted=_respelled(table["predicted"], lambda texts: list(map(spelled, texts))))
    table = table.rename(columns=lambda header: f"p_{spelled(header[2:])}" if header.startswith("p_") else header)
    table = table.rename(columns=_probability_headers(table, {*labels, *_distinct(table["predicted"])}))
    check_columns(table)
    texts = [name for name, cells in table.items() if name.startswith("p_") and pd.api.types.is_string_dtype(cells)]
    # In a probability a comma can only be the decimal one.
    return table.assign(**{name: table[name].str.replace(",", ".") for name in texts})


def _probability_headers(table: pd.DataFrame, classes: set[str]) -> dict[str, str]:
    """The usual name of each header like `P(COVID)` or `prob_covid` that can mean only one class."""
    meanings: dict[str, list[str]] = {}
    for label, prefix in product(classes - {""}, ("p", "prob", "proba", "probability")):
        meanings.setdefault(prefix + header_key(label), []).append(f"p_{label}")
    found = {header: meanings.get(header_key(header), []) for header in table if header not in COLUMNS.values()}
    return {header: names[0] for header, names in found.items() if len(names) == 1 and names[0] not in table}


def _with_splits(table: pd.DataFrame) -> pd.DataFrame:
    texts = table.select_dtypes(exclude="number")
    free = [name for name in texts if name not in COLUMNS.values() and not name.startswith("p_")]
    header = "split" if "split" in table else split_column(table[free])
    # Beside `train` and `test` the column may name external sets.
    header = header or next((name for name in free if "train" in map(split_named, _distinct(table[name]))), None)
    if header is None:
        return table
    splits = _respelled(table[header], lambda texts: [split_named(text) or text for text in texts])
    return table.drop(columns=header).assign(split=splits)


def _with_patients(table: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
    images = table.drop_duplicates("sample_id")
    header = "group" if "group" in table else None
    # A `group` of few values may be a treatment arm, beside a column of patients.
    if header is None or images["group"].nunique() < patients.MIN_PATIENTS:
        header = patients.patient_column(images) or header
    if header is not None:
        groups = _respelled(table[header], lambda texts: [each or "" for each in patients.patient_ids(texts)])
        notes = [Note(f"Patients are from the column '{header}'", topic="patients")]
    elif inferred := _patients_in_names(images):
        groups = _respelled(table["sample_id"], lambda names: [inferred.get(name, "") for name in names])
        notes = [
            Note(
                "Patients were inferred from the images' names; a column 'patient' would replace them", topic="patients"
            )
        ]
    else:
        text = "The table names no patients, so each image counts as its own and patient leakage is unchecked"
        return table, [Note(text, topic="leakage")]
    if (unknown := groups == "").any():
        groups = groups.astype(object).mask(unknown, "image " + table["sample_id"].astype(str))
        count = groups[unknown].nunique()
        notes.append(
            Note(f"Images without a patient, for which patient leakage is unchecked: {count:,}", topic="leakage")
        )
    return table.assign(group=groups), notes


def _patients_in_names(images: pd.DataFrame) -> dict[str, str]:
    names = list(map(as_text, images["sample_id"]))
    ids = infer_patients(names, list(images["label"])).ids
    return {name: patient for name, patient in zip(names, ids, strict=True) if patient}


def _leaks(table: pd.DataFrame, training: pd.Series) -> list[Note]:
    """Patients whom a model was both trained and tested on, as far as the table shows."""
    if "group" not in table or not ("fold" in table or training.any()):
        return []
    keys = ["group", "fold"] if "fold" in table else ["group"]
    tested = table[table["split"] == "test"] if "split" in table else table
    leaked = set(tested[keys].drop_duplicates().merge(table.loc[training, keys].drop_duplicates())["group"])
    # If folds divide the test images among them, a patient in two folds is trained on in each.
    if "fold" in table and not tested.drop_duplicates(["sample_id", "fold"]).duplicated("sample_id").any():
        spread = tested[keys].drop_duplicates()
        leaked |= set(spread.loc[spread.duplicated("group"), "group"])
    text = f"Patients with both training and test images, which makes the scores too high: {len(leaked):,}"
    return [Note(text, tuple(sorted(leaked)), "leakage")] if leaked else []


def _distinct(cells: pd.Series) -> list[str]:
    return list(map(as_text, cells.drop_duplicates()))


def _respelled(cells: pd.Series, spell: Callable[[list[str]], Sequence[str]]) -> pd.Series:
    """`spell` is given each distinct text once, since a table may have millions of rows."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    merged, names = pd.factorize(np.array(spell(list(map(as_text, values))), object))
    return pd.Series(pd.Categorical.from_codes(merged[codes], names), cells.index)
