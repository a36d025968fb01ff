"""Check a table of predictions and arrange it as a `Panel`.

Everything is sorted by name, so that the order of the rows has no effect.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raybench.errors import InputError, some, suggest
from raybench.stats.panel import Arm, Fold, Panel, Split

REQUIRED = ("scenario", "seed", "sample_id", "label", "predicted")
DEFAULTS = {"model": "model", "split": "test"}
SCORE_BY = ("image", "patient")


@dataclass(frozen=True)
class _Column:
    """A column as indices into its sorted, distinct values."""

    codes: np.ndarray
    names: list[str]

    def __getitem__(self, row: int | np.ndarray) -> str:
        return self.names[int(self.codes[row])]

    def indices(self, names: list[str]) -> np.ndarray:
        return np.asarray(pd.Index(names).get_indexer(self.names)[self.codes])


def arrange(table: pd.DataFrame, score_by: str = "image") -> Panel:
    """The panel of a table that has at least one row. Messages name rows by its index."""
    check_columns(table)
    if score_by not in SCORE_BY:
        raise InputError(f"cannot score by '{score_by}'; {suggest(score_by, SCORE_BY)}")
    if score_by == "patient" and "group" not in table:
        raise InputError("scoring by patient needs a column of patients, such as 'patient'")
    model, scenario, split, sample = (_encode(table, name) for name in ("model", "scenario", "split", "sample_id"))
    label, predicted = (_encode(table, name) for name in ("label", "predicted"))
    group = _encode(table, "group") if "group" in table else sample
    seed_of, seeds = _whole_numbers(table, "seed")
    fold_of, folds = _whole_numbers(table, "fold") if "fold" in table else (np.zeros(len(table), np.int64), None)
    arm_of, pairs = pd.factorize(model.codes * len(scenario.names) + scenario.codes, sort=True)
    arms = [(model.names[a], scenario.names[b]) for a, b in zip(*np.divmod(pairs, len(scenario.names)), strict=True)]
    part_of = split.codes * len(folds or [0]) + fold_of
    image_of = pd.factorize(part_of * len(sample.names) + sample.codes, sort=True)[0]

    def image(row: int) -> str:
        return f"{split[row]} image '{sample[row]}'" + (f" of fold {folds[fold_of[row]]}" if folds else "")

    rows = _locate(arm_of * len(seeds) + seed_of, image_of, arms, seeds, image)
    for name, column in (("label", label), ("group", group)):
        _check_constant(name, column, rows, image)

    scored = [name.removeprefix("p_") for name in map(str, table.columns) if name.startswith("p_")]
    classes = _classes(label, predicted, scored, table.index)
    missing = [f"p_{name}" for name in label.names if name not in scored]
    probabilities = None
    if not missing:
        probabilities = np.zeros((len(table), len(classes)))
        for index, name in enumerate(classes):
            if name in scored:
                probabilities[:, index] = _numbers(table, f"p_{name}")

    labels, predictions = label.indices(classes), predicted.indices(classes)
    splits: dict[str, Split] = {}
    for own in np.split(rows, np.flatnonzero(np.diff(part_of[rows[0, 0]])) + 1, axis=2):
        first = own[0, 0]
        fold = Fold(
            index=int(fold_of[first[0]]),
            classes=len(classes),
            samples=sample.codes[first],
            labels=labels[first],
            groups=group.codes[first],
            predicted=predictions[own],
            probabilities=None if probabilities is None else probabilities[own],
        )
        splits.setdefault(split[first[0]], Split([])).folds.append(fold)
    panel = Panel(classes, arms, folds, seeds, sample.names, splits, scenario[0], missing)
    return panel.by_patient() if score_by == "patient" else panel


def as_name(value: object) -> str:
    """A value as text. 1 and 1.0 are one name, since pandas turns integers into floats unasked."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def check_columns(table: pd.DataFrame) -> None:
    found = [str(name) for name in table.columns]
    if missing := [name for name in REQUIRED if name not in found]:
        raise InputError(f"the predictions lack the columns {some(missing)}; they have: {some(found)}")
    if table.columns.has_duplicates:
        raise InputError(f"the predictions have two columns '{table.columns[table.columns.duplicated()][0]}'")


def _encode(table: pd.DataFrame, name: str) -> _Column:
    if name not in table:
        return _Column(np.zeros(len(table), np.int64), [DEFAULTS[name]])
    codes, values = pd.factorize(table[name])
    texts = pd.Index(values if values.inferred_type == "string" else list(map(as_name, values)), dtype="string")
    # A missing value has code -1, which picks the flag at the end.
    blank = np.append(np.asarray(texts.str.strip() == "", bool), True)[codes]
    if blank.any():
        raise InputError(f"'{name}' is blank in row {table.index[blank.argmax()]} of the predictions")
    order, names = pd.factorize(texts, sort=True)
    return _Column(order[codes], names.tolist())


def _numbers(table: pd.DataFrame, name: str, whole: bool = False) -> np.ndarray:
    values = np.asarray(pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan))
    wrong = ~np.isfinite(values) | (whole & (values != values.round()))
    if wrong.any():
        row = int(wrong.argmax())
        given = table[name].iloc[row]
        shown = "blank" if pd.isna(given) or given == "" else f"'{given}'"
        wanted = "a whole number" if whole else "a number such as 0.25"
        raise InputError(f"'{name}' is {shown} in row {table.index[row]} of the predictions, and must be {wanted}")
    return values


def _whole_numbers(table: pd.DataFrame, name: str) -> tuple[np.ndarray, list[int]]:
    codes, values = pd.factorize(_numbers(table, name, whole=True).astype(np.int64), sort=True)
    return codes, values.tolist()


def _locate(
    run_of: np.ndarray, image_of: np.ndarray, arms: list[Arm], seeds: list[int], image: Callable[[int], str]
) -> np.ndarray:
    """The row of each arm, seed and image. There must be exactly one. `image` describes a row's image."""

    def describe(run: int) -> tuple[str, int]:
        model, scenario = arms[run // len(seeds)]
        return f"scenario '{scenario}' of model '{model}'", seeds[run % len(seeds)]

    sizes = np.bincount(run_of, minlength=len(arms) * len(seeds))
    if not sizes.all():
        arm, seed = describe(int(sizes.argmin()))
        raise InputError(f"unmatched seeds: {arm} lacks seed {seed}, which others have")

    images = image_of.max() + 1
    cells = run_of * images + image_of
    order = np.argsort(cells, kind="stable")
    repeated = np.diff(cells[order]) == 0
    if repeated.any():
        row = order[repeated.argmax() + 1]
        arm, seed = describe(run_of[row])
        raise InputError(f"duplicate rows: {arm}, seed {seed}, has {image(row)} more than once")

    if sizes.min() < images:
        run = int(sizes.argmin())
        arm, seed = describe(run)
        absent = int(np.isin(image_of, image_of[run_of == run]).argmin())
        raise InputError(f"unmatched images: {arm}, seed {seed}, lacks {image(absent)}, which others have")
    return order.reshape(len(arms), len(seeds), images)


def _check_constant(name: str, column: _Column, rows: np.ndarray, image: Callable[[int], str]) -> None:
    differs = column.codes[rows] != column.codes[rows[0, 0]]
    if differs.any():
        arm, seed, index = np.unravel_index(differs.argmax(), differs.shape)
        first, other = rows[0, 0, index], rows[arm, seed, index]
        raise InputError(
            f"runs disagree on the {name} of {image(first)}: '{column[first]}' in one, '{column[other]}' in another"
        )


def _classes(label: _Column, predicted: _Column, scored: list[str], rows: pd.Index) -> list[str]:
    """All class names. A class predicted in another spelling would count as wrong, so an unknown one is refused."""
    known = {*label.names, *scored}
    unknown = [name for name in predicted.names if name not in known]
    # A table of one class cannot show the name of the other.
    if len(known) == len(unknown) == 1 and len(predicted.names) == 2:
        return sorted(predicted.names)
    if unknown:
        row = int((predicted.codes == predicted.names.index(unknown[0])).argmax())
        raise InputError(
            f"'predicted' has the unknown class '{unknown[0]}' in row {rows[row]}; {suggest(unknown[0], label.names)} "
            f"(a class that no image has needs a column 'p_{unknown[0]}')"
        )
    return sorted(known)
