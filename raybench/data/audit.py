"""From scanned images to groups, splits, and whatever could make a result misleading."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from raybench.data.dataset import Audit
from raybench.data.duplicates import duplicate_pairs, join
from raybench.data.inputs import Item
from raybench.data.marked import listed_as_marked
from raybench.data.scanning import Scanned
from raybench.data.settings import DETECT, Data
from raybench.data.shortcuts import shortcut_table
from raybench.data.split import assign_splits
from raybench.errors import InputError
from raybench.results.notes import Note
from raybench.results.tables import table


def audit(items: Sequence[Item], scans: dict[int, Scanned], data: Data, implausible: Mapping[str, str]) -> Audit:
    """`scans` are by place in `items`. An item without one is unwanted, or could not be read."""
    places, patients = np.array(list(scans)), named_patients(items, data.group)
    pairs = places[duplicate_pairs(np.stack([scan.fingerprint for scan in scans.values()]))]
    links, in_headers = _header_patients(items, scans)
    reasons = [_reason(item, scans.get(place)) for place, item in enumerate(items)]
    names = [item.site + patient if patient else item.name for patient, item in zip(patients, items, strict=True)]
    samples = pd.DataFrame(
        {
            "sample_id": [item.name for item in items],
            "path": [item.file.path for item in items],
            "label": [item.label for item in items],
            "group": join(names, np.concatenate([pairs, links])),
            "split": ["excluded" if reason else item.split for item, reason in zip(items, reasons, strict=True)],
            "note": reasons,
            "marked": _marked(items, scans, data),
        }
    )
    samples = assign_splits(samples, data.split, data.marks.test if data.marks else 0)
    mask_problems = ("its mask is implausible: " + samples.sample_id.map(implausible).astype("string")).fillna("")
    samples["note"] = samples.note.where(samples.note != "", mask_problems)
    duplicates = _duplicates(samples, scans, pairs)
    unknown = sum(patients[place] is None and place not in in_headers for place in scans)
    return Audit(samples, duplicates, shortcut_table(samples, scans), _notes(samples, duplicates, unknown))


def named_patients(items: Sequence[Item], pattern: str | None) -> list[str | None]:
    """Each image's patient as `pattern` finds it in the path, or else as a table or list gives it."""
    if pattern is None:
        return [item.file.patient for item in items]
    matches = [re.search(pattern, item.file.path) for item in items]
    if not any(matches):
        raise InputError(f"data.group: '{pattern}' matches no path; the first is '{items[0].file.path}'")
    found = (match and match[min(1, match.re.groups)] for match in matches)
    return [patient or item.file.patient for patient, item in zip(found, items, strict=True)]


def _header_patients(items: Sequence[Item], scans: dict[int, Scanned]) -> tuple[np.ndarray, set[int]]:
    """Pairs of images with one patient id in their headers, which can thus stay out of the groups' names.

    An id on most of a class's images, in any set, is what an anonymiser left behind.
    """
    classes = {place: (id(items[place].listing), items[place].label) for place in scans}
    sizes = Counter(classes.values())
    counts = Counter((classes[place], scan.patient) for place, scan in scans.items() if scan.patient)
    placeholders = {patient for (each, patient), count in counts.items() if count > max(4, sizes[each] / 2)}
    known = {place: scan.patient for place, scan in scans.items() if scan.patient and scan.patient not in placeholders}
    firsts: dict[str, int] = {}
    links = [(firsts.setdefault(items[place].site + patient, place), place) for place, patient in known.items()]
    return np.array(links, int).reshape(-1, 2), set(known)


def _reason(item: Item, scan: Scanned | None) -> str:
    if scan is None:
        return item.unwanted or "it cannot be read"
    return "its mask is empty" if scan.views is None else ""


def _marked(items: Sequence[Item], scans: dict[int, Scanned], data: Data) -> list[bool]:
    if data.marks and data.marks.source != DETECT:
        return listed_as_marked(items, data.marks.source)
    return [place in scans and scans[place].marks >= 1 for place in range(len(items))]


def _duplicates(samples: pd.DataFrame, scans: dict[int, Scanned], pairs: np.ndarray) -> pd.DataFrame:
    columns = {
        f"{name}_{side}": samples[column].to_numpy()[places]
        for name, column in (("sample", "sample_id"), ("label", "label"), ("split", "split"))
        for side, places in zip("ab", pairs.T, strict=True)
    }
    return table(
        "duplicates", pd.DataFrame(columns | {"exact": [scans[a].content == scans[b].content for a, b in pairs]})
    )


def _notes(samples: pd.DataFrame, duplicates: pd.DataFrame, without_patient: int) -> list[Note]:
    twins = len({*duplicates.sample_a, *duplicates.sample_b})
    counted = {
        "Images without a patient id (see data.group), for which patient leakage is unchecked": without_patient,
        "Images with an exact or near duplicate, each set of them kept in one split": twins,
        "Pairs of duplicates with different labels": (duplicates.label_a != duplicates.label_b).sum(),
        "Test images with annotation marks, also scored on their own": samples.marked[samples.split == "test"].sum(),
    }
    for reason, count in samples.note[samples.split == "excluded"].value_counts().items():
        counted[f"Images excluded ({reason})"] = count
    return [Note(f"{what}: {count:,}") for what, count in counted.items() if count]
