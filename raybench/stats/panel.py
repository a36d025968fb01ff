"""Check a table of predictions and arrange it as arrays in which every run has seen the same images.

Everything is sorted by name, so that the order of the rows has no effect.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from raybench.errors import InputError, some

REQUIRED = ("scenario", "seed", "sample_id", "label", "predicted")
DEFAULTS = {"model": "model", "split": "test"}
KNOWN = (*REQUIRED, *DEFAULTS, "group")

Arm = tuple[str, str]
"""A model and a scenario: what is trained once per seed."""


@dataclass(frozen=True)
class Split:
    labels: np.ndarray  # [images]
    groups: np.ndarray  # [images], numbered from 0 without gaps
    predicted: np.ndarray  # [arms, seeds, images]
    probabilities: np.ndarray | None  # [arms, seeds, images, classes]


@dataclass(frozen=True)
class Panel:
    classes: list[str]
    arms: list[Arm]
    seeds: list[int]
    splits: dict[str, Split]
    first_scenario: str
    missing_probabilities: list[str]
    """The `p_` columns that AUC would need."""


@dataclass(frozen=True)
class _Column:
    """A column as indices into its sorted, distinct values."""

    codes: np.ndarray
    names: list[str]

    def __getitem__(self, row: int | np.ndarray) -> str:
        return self.names[int(self.codes[row])]

    def indices(self, names: list[str]) -> np.ndarray:
        return np.asarray(pd.Index(names).get_indexer(self.names)[self.codes])


def arrange(table: pd.DataFrame) -> Panel:
    """The panel of a table that has at least one row."""
    _check_columns(table)
    model, scenario, split, sample, label, predicted = (
        _encode(table, name) for name in ("model", "scenario", "split", "sample_id", "label", "predicted")
    )
    group = _encode(table, "group") if "group" in table else sample
    seed_of, seeds = pd.factorize(_numbers(table, "seed", whole=True).astype(np.int64), sort=True)
    arm_of, arms = _combine(model, scenario)
    image_of, images = _combine(split, sample)
    rows = _locate(arm_of * len(seeds) + seed_of, image_of, arms, seeds.tolist(), images)
    for name, column in (("label", label), ("group", group)):
        _check_constant(name, column, rows, images)

    scored = [name.removeprefix("p_") for name in map(str, table.columns) if name.startswith("p_")]
    classes = _classes(label.names, predicted.names, scored)
    missing = [f"p_{name}" for name in label.names if name not in scored]
    probabilities = None
    if not missing:
        probabilities = np.zeros((len(table), len(classes)))
        for name in label.names:
            probabilities[:, classes.index(name)] = _numbers(table, f"p_{name}")

    labels, calls = label.indices(classes), predicted.indices(classes)
    splits = {}
    for code, name in enumerate(split.names):
        own = rows[:, :, split.codes[rows[0, 0]] == code]
        groups = np.unique(group.codes[own[0, 0]], return_inverse=True)[1]
        scores = None if probabilities is None else probabilities[own]
        splits[name] = Split(labels[own[0, 0]], groups, calls[own], scores)
    return Panel(classes, arms, seeds.tolist(), splits, scenario[0], missing)


def as_name(value: object) -> str:
    """A value as text. 1 and 1.0 are one name, since pandas turns integers into floats unasked."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _check_columns(table: pd.DataFrame) -> None:
    found = [str(name) for name in table.columns]
    # Passed over, a column `Group` or `Split` would change the answer without a word.
    for name in found:
        tidy = name.strip().lower()
        if tidy != name and tidy not in found and tidy in KNOWN:
            raise InputError(f"the predictions have a column '{name}': name it '{tidy}'")
    if missing := [name for name in REQUIRED if name not in found]:
        raise InputError(f"the predictions lack the columns {some(missing)}; they have: {some(found)}")
    if table.columns.has_duplicates:
        raise InputError(f"the predictions have two columns '{table.columns[table.columns.duplicated()][0]}'")


def _encode(table: pd.DataFrame, name: str) -> _Column:
    if name not in table:
        return _Column(np.zeros(len(table), np.int64), [DEFAULTS[name]])
    codes, values = pd.factorize(table[name])
    # A missing value has code -1, which picks the blank at the end.
    texts = [*(as_name(value) for value in values), ""]
    blank = np.array([not text.strip() for text in texts])[codes]
    if blank.any():
        raise InputError(f"'{name}' is blank in row {blank.argmax() + 1} of the predictions")
    names = sorted(set(texts[:-1]))
    return _Column(_Column(codes, texts[:-1]).indices(names), names)


def _numbers(table: pd.DataFrame, name: str, whole: bool = False) -> np.ndarray:
    values = np.asarray(pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan))
    wrong = ~np.isfinite(values) | (whole & (values != values.round()))
    if wrong.any():
        row = int(wrong.argmax())
        given = table[name].iloc[row]
        shown = "blank" if pd.isna(given) or given == "" else f"'{given}'"
        wanted = "a whole number" if whole else "a number such as 0.25"
        raise InputError(f"'{name}' is {shown} in row {row + 1} of the predictions, and must be {wanted}")
    return values


def _combine(major: _Column, minor: _Column) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """Each row's index among the pairs of values that occur, and those pairs."""
    size = len(minor.names)
    codes, keys = pd.factorize(major.codes * size + minor.codes, sort=True)
    return codes, [(major.names[key // size], minor.names[key % size]) for key in keys.tolist()]


def _locate(
    run_of: np.ndarray, image_of: np.ndarray, arms: list[Arm], seeds: list[int], images: list[tuple[str, str]]
) -> np.ndarray:
    """The row of each arm, seed and image. There must be exactly one."""

    def describe(run: int) -> tuple[str, int]:
        model, scenario = arms[run // len(seeds)]
        return f"scenario '{scenario}' of model '{model}'", seeds[run % len(seeds)]

    sizes = np.bincount(run_of, minlength=len(arms) * len(seeds))
    if not sizes.all():
        arm, seed = describe(int(sizes.argmin()))
        raise InputError(f"unmatched seeds: {arm} lacks seed {seed}, which others have")

    cells = run_of * len(images) + image_of
    order = np.argsort(cells, kind="stable")
    repeated = np.diff(cells[order]) == 0
    if repeated.any():
        row = order[repeated.argmax() + 1]
        (arm, seed), (split, sample) = describe(run_of[row]), images[image_of[row]]
        raise InputError(f"duplicate rows: {arm}, seed {seed}, has {split} image '{sample}' more than once")

    if sizes.min() < len(images):
        run = int(sizes.argmin())
        absent = np.setdiff1d(np.arange(len(images)), image_of[run_of == run])[0]
        (arm, seed), (split, sample) = describe(run), images[absent]
        raise InputError(f"unmatched images: {arm}, seed {seed}, lacks {split} image '{sample}', which others have")
    return order.reshape(len(arms), len(seeds), len(images))


def _check_constant(name: str, column: _Column, rows: np.ndarray, images: list[tuple[str, str]]) -> None:
    differs = column.codes[rows] != column.codes[rows[0, 0]]
    if differs.any():
        arm, seed, image = np.unravel_index(differs.argmax(), differs.shape)
        split, sample = images[image]
        raise InputError(
            f"runs disagree on the {name} of {split} image '{sample}': "
            f"'{column[rows[0, 0, image]]}' in one, '{column[rows[arm, seed, image]]}' in another"
        )


def _classes(labelled: list[str], predicted: list[str], scored: list[str]) -> list[str]:
    """All class names. A class predicted in another spelling would count as wrong, so that is refused."""
    known = {*labelled, *scored}
    spellings = {name.strip().lower(): name for name in labelled}
    for name in predicted:
        if name not in known and (meant := spellings.get(name.strip().lower())):
            raise InputError(f"'predicted' has the class '{name}' where 'label' has '{meant}': spell them alike")
    if known.isdisjoint(predicted):
        raise InputError(f"'predicted' ({some(predicted, 5)}) and 'label' ({some(labelled, 5)}) share no class")
    return sorted({*known, *predicted})
