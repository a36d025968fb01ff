"""From scanned images to groups, splits, and whatever could make a result misleading."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from raybench.data.dataset import Audit
from raybench.data.duplicates import duplicate_pairs, join
from raybench.data.grouping import find_patients
from raybench.data.inputs import Item
from raybench.data.layouts.advice import paste
from raybench.data.marked import listed_as_marked
from raybench.data.patient_paths import INFERRED
from raybench.data.patients import MIN_PATIENTS
from raybench.data.scanning import Scanned
from raybench.data.settings import DETECT, Data
from raybench.data.shortcuts import shortcut_table
from raybench.data.split import NAMES, assign_splits
from raybench.errors import InputError
from raybench.results.notes import Note
from raybench.results.tables import table

EMPTY_MASK = "its mask is empty"
TWO_LEVEL = "it looks like a mask; see data.two_level"
MIN_PHOTOGRAPHS = 0.1
"""With a smaller share of other images, two-level ones are the data, as drawings or silhouettes are."""


def audit(items: Sequence[Item], scans: dict[int, Scanned], data: Data, implausible: Mapping[str, str]) -> Audit:
    """`scans` are by index in `items`. An item without one is unwanted, or could not be read."""
    masks = _masks_among_photographs(scans) if data.two_level == "exclude" else set()
    scans = {index: scan for index, scan in scans.items() if index not in masks}
    scanned = np.array(list(scans))
    pairs = scanned[duplicate_pairs(np.stack([scan.fingerprint for scan in scans.values()]))]
    patients = find_patients(items, {index: scan.patient for index, scan in scans.items()})
    reasons = [TWO_LEVEL if index in masks else _reason(item, scans.get(index)) for index, item in enumerate(items)]
    samples = pd.DataFrame(
        {
            "sample_id": [item.name for item in items],
            "path": [item.file.path for item in items],
            "label": [item.label for item in items],
            "group": join(patients.names, np.concatenate([pairs, patients.links])),
            "split": ["excluded" if reason else item.split for item, reason in zip(items, reasons, strict=True)],
            "note": reasons,
            "marked": _marked(items, scans, data),
        }
        | _subgroups(items, data.subgroups)
    )
    try:
        samples = assign_splits(samples, data.split, data.marks.test if data.marks else 0)
    except InputError as error:
        raise InputError(_explained(str(error), samples, items, data)) from None
    mask_problems = ("its mask is implausible: " + samples.sample_id.map(implausible).astype("string")).fillna("")
    samples["note"] = samples.note.where(samples.note != "", mask_problems)
    duplicates = _duplicates(samples, scans, pairs)
    return Audit(samples, duplicates, shortcut_table(samples, scans), patients.notes + _notes(samples, duplicates))


def _masks_among_photographs(scans: dict[int, Scanned]) -> set[int]:
    found = {index for index, scan in scans.items() if scan.two_level}
    return found if len(scans) - len(found) >= MIN_PHOTOGRAPHS * len(scans) else set()


def _subgroups(items: Sequence[Item], headers: Sequence[str]) -> dict[str, list[str | None]]:
    return {
        f"subgroup_{header}": [item.file.subgroups[n] if item.file.subgroups else None for item in items]
        for n, header in enumerate(headers)
    }


def _explained(message: str, samples: pd.DataFrame, items: Sequence[Item], data: Data) -> str:
    """A refusal to split, with what is behind it and the setting that mends it."""
    named = next((label for label in samples.label.dropna().unique() if f"class '{label}'" in message), None)
    rows = samples[samples.label == named]
    lost = rows.note[rows.split == "excluded"].value_counts()
    if lost.sum() > len(rows) / 2:
        advice = {EMPTY_MASK: paste(view="full"), TWO_LEVEL: paste(two_level="keep")}.get(lost.index[0], "")
        count = f"{lost.iloc[0]:,} of its {len(rows):,} images"
        return f"class '{named}' cannot be split, as {count} are excluded ({lost.index[0]}){advice}"
    own = samples[samples.split.isin(list(NAMES))]
    groups = own.groupby("label").group.nunique()
    if named in (rare := list(groups.index[groups < MIN_PATIENTS])) and len(groups) - len(rare) > 1:
        kept = {key: None if name in rare else name for key, name in data.classes.items()}
        left_out = dict.fromkeys(label for label in rare if label not in data.classes.values())
        advice = paste(classes=kept | left_out)
        return f"{message}. To leave out the classes with fewer than {MIN_PATIENTS} patients:{advice}"
    if any(items[index].origin in INFERRED for index in rows.index):
        given = not data.split.reshuffle and own.split.nunique() > 1
        afresh = f" To split the patients afresh:{paste(split={'reshuffle': True})}\n" if given else " "
        return f"{message}. Patients were inferred from the paths.{afresh}If those name no patients:{paste(group='')}"
    return message


def _reason(item: Item, scan: Scanned | None) -> str:
    if scan is None:
        return item.unwanted or "it cannot be read"
    return EMPTY_MASK if scan.views is None else ""


def _marked(items: Sequence[Item], scans: dict[int, Scanned], data: Data) -> list[bool]:
    if data.marks and data.marks.source != DETECT:
        return listed_as_marked(items, data.marks.source)
    return [index in scans and scans[index].marks >= 1 for index in range(len(items))]


def _duplicates(samples: pd.DataFrame, scans: dict[int, Scanned], pairs: np.ndarray) -> pd.DataFrame:
    columns = {
        f"{name}_{side}": samples[column].to_numpy()[indices]
        for name, column in (("sample", "sample_id"), ("label", "label"), ("split", "split"))
        for side, indices in zip("ab", pairs.T, strict=True)
    }
    return table(
        "duplicates", pd.DataFrame(columns | {"exact": [scans[a].content == scans[b].content for a, b in pairs]})
    )


def _notes(samples: pd.DataFrame, duplicates: pd.DataFrame) -> list[Note]:
    twins = len({*duplicates.sample_a, *duplicates.sample_b})
    counted = {
        "Images with an exact or near duplicate, each set of them kept in one split": twins,
        "Pairs of duplicates with different labels": (duplicates.label_a != duplicates.label_b).sum(),
        "Test images with annotation marks, also scored on their own": samples.marked[samples.split == "test"].sum(),
    }
    reasons = samples.note[samples.split == "excluded"].value_counts()
    notes = [Note(f"{what}: {count:,}") for what, count in counted.items() if count]
    return notes + [Note(f"Images excluded ({why}): {count:,}", topic="excluded") for why, count in reasons.items()]
