"""Dividing images among training, validation and test so that no group lies in two of them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from raybench.data.settings import Split
from raybench.errors import InputError
from raybench.seeds import derive

NAMES = {"train": "training", "val": "validation", "test": "test"}
HAS_MARKS = "it shows annotation marks"


def assign_splits(samples: pd.DataFrame, sizes: Split, top_up: int = 0) -> pd.DataFrame:
    """Divide the rows whose `split` is `train`. Rows come with a `label`, a `group` and whether they are `marked`.

    A split that the data give is kept, and one that they lack is taken from their training images. Marked
    images leave those first, and up to `top_up` of each class then join the test set.
    """
    samples = samples.copy()
    totals = samples.label[samples.split.isin([*NAMES, "excluded"]) & samples.label.notna()].value_counts()
    _exclude_leaks(samples)
    samples.loc[samples.marked & (samples.split == "train"), ["split", "note"]] = "excluded", HAS_MARKS
    wanted = {split: getattr(sizes, split) for split in ("test", "val") if not (samples.split == split).any()}
    targets = {split: _per_class(share, totals) for split, share in wanted.items()}
    if targets:
        _check_room(samples[samples.split == "train"], targets)
    for split, target in targets.items():
        pool = samples[samples.split == "train"]
        samples.loc[pool.index[pool.group.isin(_take(pool, target, sizes.seed))], "split"] = split
    _top_up(samples, top_up, sizes.seed)
    for split, name in NAMES.items():
        if lacking := sorted(set(totals.index) - set(samples.label[samples.split == split])):
            raise InputError(f"class '{lacking[0]}' has no {name} images")
    return samples


def fraction_of(train: pd.DataFrame, fraction: float, seed: int) -> np.ndarray:
    """The places of a share of each class, and at least two. It holds every smaller share, and cuts few patients."""
    turns = train.group.map(lambda name: derive("fraction", seed, name)).groupby(train.label)
    return np.flatnonzero(turns.rank(method="first") <= (fraction * turns.transform("size")).round().clip(lower=2))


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


def _per_class(share: float, totals: pd.Series) -> dict[str, int]:
    return {label: int(share) if share >= 1 else max(1, round(share * n)) for label, n in totals.items()}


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
