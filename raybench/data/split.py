"""Dividing images among training, validation and test so that no group lies in two of them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from raybench.data.settings import Split
from raybench.errors import InputError
from raybench.results.tables import CROSS_VALIDATION
from raybench.seeds import derive

NAMES = {"train": "training", "val": "validation", "test": "test"}
HAS_MARKS = "it shows annotation marks"


def assign_splits(samples: pd.DataFrame, sizes: Split, top_up: int = 0) -> pd.DataFrame:
    """Divide the rows whose `split` is `train`. Rows come with a `label`, a `group` and whether they are `marked`.

    A split that the data give is kept, and one that they lack is taken from their training images. Marked
    images leave those first, and up to `top_up` of each class then join the test set. Folds pool all three splits.
    """
    samples = samples.copy()
    if sizes.folds:
        samples.loc[samples.split.isin(list(NAMES)), "split"] = "train"
    totals = samples.label[samples.split.isin([*NAMES, "excluded"]) & samples.label.notna()].value_counts()
    _exclude_leaks(samples)
    samples.loc[samples.marked & (samples.split == "train"), ["split", "note"]] = "excluded", HAS_MARKS
    if sizes.folds:
        _top_up(samples, top_up, sizes.seed)
        samples.loc[samples.split.isin(list(NAMES)), "split"] = CROSS_VALIDATION
        samples["fold"] = _folds(samples[samples.split == CROSS_VALIDATION], sizes.folds, sizes.seed)
    else:
        wanted = {split: getattr(sizes, split) for split in ("test", "val") if not (samples.split == split).any()}
        _hold_out(samples, {split: _per_class(size, totals) for split, size in wanted.items()}, sizes.seed)
        _top_up(samples, top_up, sizes.seed)
    for fold in range(sizes.folds) if sizes.folds else [None]:
        divided = in_fold(samples, fold, sizes)
        for split, name in NAMES.items():
            if lacking := sorted(set(totals.index) - set(divided.label[divided.split == split])):
                advice = f" in fold {fold}; lower data.split.folds" if sizes.folds else ""
                raise InputError(f"class '{lacking[0]}' has no {name} images{advice}")
    return samples


def in_fold(samples: pd.DataFrame, fold: int | None, sizes: Split) -> pd.DataFrame:
    """`samples` with the splits of one fold: it is the test set, and the others give training and validation sets."""
    if fold is None:
        return samples
    pooled = samples.split == CROSS_VALIDATION
    split = samples.split.mask(pooled, "train").mask(pooled & samples.marked, "excluded")
    samples = samples.assign(split=split.mask(pooled & (samples.fold.fillna(-1) == fold), "test"))
    _hold_out(samples, {"val": _per_class(sizes.val, samples.label[pooled].value_counts())}, derive(sizes.seed, fold))
    return samples


def fraction_of(train: pd.DataFrame, fraction: float, seed: int) -> np.ndarray:
    """The indices of a fraction of each class, and at least two. It holds every smaller one, and cuts few patients."""
    turns = train.group.map(lambda name: derive("fraction", seed, name)).groupby(train.label)
    return np.flatnonzero(turns.rank(method="first") <= (fraction * turns.transform("size")).round().clip(lower=2))


def _folds(pool: pd.DataFrame, folds: int, seed: int) -> pd.Series:
    """Grouped and stratified: each group, the largest first, joins the fold that has the least of its classes."""
    counts = pool.groupby(["group", "label"]).size().unstack(fill_value=0)
    sizes = counts.sum(axis=1).to_dict()
    order = sorted(sizes, key=lambda name: (-sizes[name], derive("fold", seed, name)))
    held, chosen = np.zeros((folds, counts.shape[1])), {}
    for group, fractions in zip(order, (counts / counts.sum()).loc[order].to_numpy(), strict=True):
        chosen[group] = np.lexsort((held.sum(1), held @ fractions))[0]
        held[chosen[group]] += fractions
    return pool.group.map(chosen).astype("Int64")


def _hold_out(samples: pd.DataFrame, targets: dict[str, dict[str, int]], seed: int) -> None:
    """Move whole groups from `train` to each split in `targets`, which gives its images per class."""
    if targets:
        _check_room(samples[samples.split == "train"], targets)
    for split, target in targets.items():
        pool = samples[samples.split == "train"]
        samples.loc[pool.index[pool.group.isin(_take(pool, target, seed))], "split"] = split


def _exclude_leaks(samples: pd.DataFrame) -> None:
    """Where the given splits share a group, keep it in the one that matters most."""
    external = [(name, ["train", "val"]) for name in samples.split.unique() if name not in (*NAMES, "excluded")]
    for kept, others in (*external, ("test", ["train", "val"]), ("val", ["train"])):
        leaks = samples.split.isin(others) & samples.group.isin(samples.group[samples.split == kept])
        note = f"same patient or picture as a {NAMES.get(kept, kept)} image"
        note += "" if kept in NAMES else "; see `same_ids`"
        samples.loc[leaks, ["split", "note"]] = "excluded", note


def _top_up(samples: pd.DataFrame, most: int, seed: int) -> None:
    seen = samples.group[samples.split.isin(["train", "val"])]
    free = samples[(samples.note == HAS_MARKS) & ~samples.group.isin(seen)]
    turns = free.group.map(lambda name: derive("marked", seed, name)).astype("int64").groupby(free.label)
    samples.loc[free.index[turns.rank(method="first") <= most], ["split", "note"]] = "test", ""


def _per_class(size: float, totals: pd.Series) -> dict[str, int]:
    return {label: int(size) if size >= 1 else max(1, round(size * n)) for label, n in totals.items()}


def _check_room(pool: pd.DataFrame, targets: dict[str, dict[str, int]]) -> None:
    for label, members in pool.groupby("label").group:
        asked = {split: target[label] for split, target in targets.items()}
        if sum(asked.values()) >= len(members):
            parts = " and ".join(f"{count} for {split}" for split, count in asked.items())
            raise InputError(
                f"data.split: class '{label}' has {len(members)} images, too few to hold out {parts} and still train"
            )
        sizes = members.value_counts()
        if sizes.iloc[0] > len(members) / 2:
            raise InputError(
                f"{sizes.iloc[0]} of the {len(members)} images of class '{label}' are one patient or picture "
                f"('{sizes.index[0]}'), so the class cannot be split; check data.group and look for copies"
            )


def _take(pool: pd.DataFrame, target: dict[str, int], seed: int) -> set[str]:
    """Whole groups, in an order set by their names alone, that bring each class nearest its target."""
    groups: dict[str, dict[str, int]] = {}
    for (group, label), count in pool.groupby(["group", "label"]).size().items():
        groups.setdefault(group, {})[label] = count
    order = sorted(groups, key=lambda name: derive("split", seed, name))
    room = dict(target)

    def move(group: str, sign: int) -> bool:
        counts = groups[group].items()
        nearer = sum(abs(room[label] - sign * count) - abs(room[label]) for label, count in counts) < 0
        first = sign > 0 and any(room[label] == target[label] for label, _ in counts)
        last = sign < 0 and any(room[label] + count == target[label] for label, count in counts)
        if moved := first or (nearer and not last):
            room.update({label: room[label] - sign * count for label, count in counts})
        return moved

    taken = [group for group in order if move(group, +1)]
    return {group for group in taken if not move(group, -1)}  # a group of two classes may have overfilled one
