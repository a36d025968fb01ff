"""Which images are one patient's, once their DICOM headers have been read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from raybench.data.inputs import Item
from raybench.data.patient_paths import GUESSED, INFERRED, Origin, patient_notes
from raybench.data.patients import patient_key
from raybench.results.notes import Note


@dataclass(frozen=True)
class Patients:
    names: list[str]
    """Each image's patient, or its own name. The names seed the split."""
    links: np.ndarray
    """int [pair, 2]: images with one id in their headers, which can thus stay out of the names."""
    notes: list[Note]


def find_patients(items: Sequence[Item], in_headers: Mapping[int, str | None]) -> Patients:
    """`in_headers` has an entry, if only None, for the index of each image that was read."""
    headers = _header_ids(items, in_headers)
    # Headers that repeat know better than a guess. If each file has an id of its own, an anonymiser made those up.
    trusted = len(set(headers.values())) < len(headers)
    ids = [item.site + item.patient if item.patient else None for item in items]
    origins: list[Origin | None] = [item.origin for item in items]
    for index in headers:
        if origins[index] is None or (trusted and origins[index] in GUESSED):
            ids[index] = None
            origins[index] = "header"
    counts = Counter(ids)
    names = [
        patient if patient and (origin not in INFERRED or counts[patient] > 1) else item.name
        for item, patient, origin in zip(items, ids, origins, strict=True)
    ]
    firsts: dict[str, int] = {}
    links = [(firsts.setdefault(patient, index), index) for index, patient in headers.items()]
    notes = patient_notes(
        [ids[index] or headers.get(index) for index in in_headers],
        [origins[index] for index in in_headers],
        [items[index].name for index in in_headers],
    )
    return Patients(names, np.array(links, int).reshape(-1, 2), notes)


def _header_ids(items: Sequence[Item], in_headers: Mapping[int, str | None]) -> dict[int, str]:
    """An id on most of a class's images, in any set, is what an anonymiser left behind."""
    classes = {index: (id(items[index].listing), items[index].label) for index in in_headers}
    sizes = Counter(classes.values())
    ids = {index: patient_key(patient) for index, patient in in_headers.items() if patient}
    counts = Counter((classes[index], patient) for index, patient in ids.items())
    placeholders = {patient for (each, patient), count in counts.items() if count > max(4, sizes[each] / 2)}
    return {index: items[index].site + patient for index, patient in ids.items() if patient not in placeholders}
