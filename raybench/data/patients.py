"""Patient ids: which column holds them, and which spellings are one patient."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import pandas as pd

from raybench.data.images import NOBODY
from raybench.data.spreadsheet import header_key, texts
from raybench.errors import InputError, some

MIN_PATIENTS = 5
"""Fewer distinct values are a category, such as a site or a treatment arm, unless a header says otherwise."""
_NUMBERED = ("", "id", "ids", "no", "nr", "num", "number", "code", "key", "uid", "identifier")


def _spellings(words: str) -> set[str]:
    return {word + end for word in words.split() for end in _NUMBERED} | {f"id{word}" for word in words.split()}


_CERTAIN = [
    {"patient", "patientid", "patientno", "patientnumber"},
    {"subject", "subjectid", "participant", "participantid", "pid"},
    _spellings("patient patients paciente anonpatient subject subj participant person individual donor"),
    _spellings("pat pt mrn medicalrecord ptid nhs") - {"pt", "pat"} | {"empi", "eid"},
    {"patientname", "patientsname", "subjectname"},
    {"caseid"},
    {"lesionid"},
]
_POSSIBLE = [
    _spellings("case pat animal mouse"),
    _spellings("group"),
    _spellings("lesion study studyinstance exam accession slide wsi specimen") - {"lesionid"},
    _spellings("series seriesinstance volume video"),
]
_PARTS = {"lesionid"} | _POSSIBLE[-2] | _POSSIBLE[-1]
HEADERS = frozenset().union(*_CERTAIN, *_POSSIBLE)
"""All headers of a patient column, spelled as by `header_key`."""


def patient_column(table: pd.DataFrame) -> str | None:
    """The header of the column that identifies patients, or failing that their lesions, studies or slides."""
    if len(found := patient_columns(table)) > 1:
        raise InputError(f"several columns could be the patient: {some(found)}")
    return found[0] if found else None


def patient_columns(table: pd.DataFrame) -> list[str]:
    """The columns whose headers most surely mean the patient.

    A header with other meanings, such as `group` or `case`, counts only if its column has enough distinct values.
    """
    for rank in (*_CERTAIN, *_POSSIBLE):
        needed = 1 if rank in _CERTAIN else max(1, min(MIN_PATIENTS, len(table) / 2))
        columns = [(str(name), cells) for name, cells in table.items() if header_key(str(name)) in rank]
        if found := [name for name, cells in columns if _distinct(cells) >= needed]:
            return found
    return []


def names_parts(header: str) -> bool:
    """Whether a column identifies something that one patient may have several of, such as lesions or studies."""
    return header_key(header) in _PARTS


def patient_rank(header: str) -> int:
    """0 for the headers that most surely mean the patient, and more for the others in `HEADERS`."""
    return next(n for n, rank in enumerate((*_CERTAIN, *_POSSIBLE)) if header_key(header) in rank)


def patient_ids(cells: Iterable[object]) -> list[str | None]:
    """Each cell as a patient id, or None for a blank or a placeholder such as `unknown`.

    Spellings of one id (`1`, `1.0` and `001`; `P1`, `p1` and `P-01`) all become the first of them in sorted order.
    An id that is always spelled alike stays as it is, since group names seed the split.
    """
    spelled = texts("" if cell is None else cell for cell in cells)
    known = [text for text in sorted(set(spelled)) if not NOBODY.fullmatch(text)]
    first: dict[str, str] = {}
    ids = {text: first.setdefault(patient_key(text), text) for text in known}
    return list(map(ids.get, spelled))


def patient_key(text: str) -> str:
    """What all spellings of an id share: its words and numbers, without case, punctuation or leading zeros."""
    if text.isascii() and text.isdigit():
        return text.lstrip("0") or "0"
    text = unicodedata.normalize("NFKC", text).casefold()
    if re.fullmatch(r"[1-9]\d{0,2}([, ']\d{3})+|\d(\.\d+)?e\+\d\d", text):  # as a spreadsheet shows a number
        text = f"{Decimal(re.sub(r'[^0-9.e+]', '', text)):f}"
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", text)
    return " ".join(part.lstrip("0") or "0" for part in re.findall(r"^-(?=\d)|\d+|[^\W\d_]+", text)) or text


def _distinct(cells: pd.Series) -> int:
    return sum(not NOBODY.fullmatch(text) for text in set(texts(cells)))
