"""Patients that paths give away: `patient12_slice3.png`, a folder for each patient, or `0017_left.png`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from raybench.data.patients import MIN_PATIENTS, patient_ids
from raybench.results.notes import Note

Origin = Literal["table", "pattern", "header", "keyword", "folder", "name"]
ORIGINS: dict[Origin, str] = {
    "table": "Patients are from the data's table or list",
    "pattern": "Patients are from the paths, by data.group",
    "header": "Patients are from DICOM headers",
    "keyword": "Patients are from the paths, by the number after a word such as 'patient'",
    "folder": "Patients were inferred from the paths, taking each of many subfolders for one (see data.group)",
    "name": "Patients were inferred from the paths, taking a number that repeats in the names for one (see data.group)",
}
GUESSED: set[Origin | None] = {"folder", "name"}
INFERRED = GUESSED | {"keyword"}

KEYWORD = re.compile(
    r"(?<![a-z])(?:patient|subject|subj|participant|person|case|pid|mrn|pat|pt|sub)(?:[ _-]?(?:id|no|nr))?"
    r"(?:[ _#-]+([a-z]{0,4}\d+)|(\d+))",
    re.IGNORECASE,
)
VIEWS = {
    *("left", "right", "l", "r", "od", "os", "cc", "mlo", "pa", "ap", "lat", "lateral", "frontal"),
    *("axial", "coronal", "sagittal", "t1", "t2", "t1ce", "flair", "dwi", "adc"),
}
"""Words that tell one patient's images apart."""
COUNTERS = re.compile(
    r"slices?|frames?|tiles?|patch(es)?|crops?|aug(mented)?|views?|series|se|visit|x|y|z|row|col|seed|epoch"
    r"|folds?|parts?|batch|chunk|shard|images|imgs|class|label|grade|stage|level|site|cent(er|re)|hospital|covid",
    re.IGNORECASE,
)
"""Words before a number that is not a patient's."""
NOT_PATIENTS = re.compile(r"\d+x|x\d+|(19|20)\d\d|\d+(px|mm)", re.IGNORECASE)
"""Folders of magnifications, years and sizes."""
MAX_NUMBERS = 4
"""So many of a name's numbers are tried, from the left."""
MIN_NAMED_FOLDERS = 10
"""Per class. Fewer folders without a number in their names are subtypes or sources."""
LONG_NUMBER = re.compile(r"(?<![0-9a-z])[a-z]*(\d{5,})[a-z]*(?![0-9a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class PathPatients:
    ids: list[str | None]
    origins: list[Origin | None]
    notes: list[Note]


class _Candidate(NamedTuple):
    row: int
    family: str
    """Candidates of one family are judged together, such as all that are `P` and a number."""
    id: str
    number: str
    """The part of the id that must vary."""


def infer_patients(paths: Sequence[str], labels: Sequence[str]) -> PathPatients:
    """The patient of each path, where the paths look as if they name patients.

    Evidence is taken in this order: a word such as `patient` before a number; subfolders, from the top; and the
    numbers in a name, from the left. Grouping too much costs some precision, whereas grouping too little leaks.
    """
    ids: list[str | None] = [None] * len(paths)
    origins: list[Origin | None] = [None] * len(paths)

    def accept(candidates: Iterable[_Candidate], origin: Origin) -> None:
        for row, _, patient, _ in candidates:
            ids[row], origins[row] = patient, origin

    matches = ((n, KEYWORD.search(path)) for n, path in enumerate(paths))
    named = [_Candidate(n, "", match[1] or match[2], match[0]) for n, match in matches if match]
    if _many(named, labels, distinct=3, per_class=2):
        accept(named, "keyword")

    parts = {n: path.split("/") for n, path in enumerate(paths) if ids[n] is None}
    for depth in range(max(map(len, parts.values()), default=1) - 1):
        folders = (_folder(n, each[depth]) for n, each in parts.items() if depth < len(each) - 1 and ids[n] is None)
        for family in _families(folders):
            per_class = 3 if family[0].family == "numbered" else MIN_NAMED_FOLDERS
            if _many(family, labels, MIN_PATIENTS, per_class):
                accept(_shortened(family), "folder")

    words = {n: _words(each[-1]) for n, each in parts.items() if ids[n] is None}
    for position in range(MAX_NUMBERS):
        for family in _families(_number(n, each, position, labels[n]) for n, each in words.items()):
            if _many(family, labels, MIN_PATIENTS, per_class=3):
                repeats = _repeats(family, labels, paths)
                # A few repeats are copies such as `12 (2).png`, and say nothing of the other files.
                accept(_shortened(family) if len(repeats) >= len(family) / 10 else repeats, "name")
                for candidate in family:
                    del words[candidate.row]
    ids = patient_ids(ids)
    return PathPatients(ids, origins, patient_notes(ids, origins, paths))


def patient_notes(ids: Sequence[str | None], origins: Sequence[Origin | None], paths: Sequence[str]) -> list[Note]:
    """How the patients were found, with an example of those from paths, and how many images have none."""
    notes = []
    for origin, text in ORIGINS.items():
        if found := [n for n, each in enumerate(origins) if each == origin]:
            example = () if origin in ("table", "header") else (f"'{ids[found[0]]}' in {paths[found[0]]}",)
            patients = len({ids[n] for n in found})
            notes.append(Note(f"{text}: {patients:,} patients with {len(found):,} images", example, "patients"))
    if unknown := sum(origin is None for origin in origins):
        text = f"Images without a patient id (see data.group), for which patient leakage is unchecked: {unknown:,}"
        notes.append(Note(text, topic="leakage"))
    return notes


def _folder(row: int, name: str) -> _Candidate | None:
    word = re.search(r"([A-Za-z]+)[ _-]*\d+$", name)
    if NOT_PATIENTS.fullmatch(name) or (word and COUNTERS.fullmatch(word[1])):
        return None
    return _Candidate(row, "numbered" if re.search(r"\d", name) else "named", name, name)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"\.[A-Za-z]\w{1,4}(\.gz)?$", "", name))


def _number(row: int, words: list[str], position: int, label: str) -> _Candidate | None:
    """A name up to one of its numbers. It lacks the class and the view, in which one patient's names may differ."""
    places = [n for n, word in enumerate(words) if not word.isalpha() and word.lower() not in VIEWS]
    if position >= len(places):
        return None
    *before, word = words[: places[position] + 1]
    hashed = len(word) >= 6 and re.fullmatch(r"[0-9a-f]+", word)
    numbered = None if hashed else re.fullmatch(r"([A-Za-z]*)\d+", word)
    prefix = numbered[1] if numbered else ""
    if COUNTERS.fullmatch(prefix or (before[-1] if before else "")):
        return None
    if (sided := re.fullmatch(r"(\d+)([A-Za-z]+)", word)) and sided[2].lower() in VIEWS:
        word = sided[1]
    kept = [each for each in before if each.lower() not in VIEWS and each.lower() != label.lower()]
    kept = [each for each in kept if not COUNTERS.fullmatch(each.rstrip("0123456789"))]
    return _Candidate(row, prefix.lower(), "-".join([*kept, word]), word)


def _families(candidates: Iterable[_Candidate | None]) -> list[list[_Candidate]]:
    families: dict[str, list[_Candidate]] = {}
    for candidate in filter(None, candidates):
        families.setdefault(candidate.family, []).append(candidate)
    return list(families.values())


def _many(family: list[_Candidate], labels: Sequence[str], distinct: int, per_class: int) -> bool:
    """Whether the ids are as numerous as patients, rather than classes, sites or a data set's name."""
    sizes = Counter(candidate.number for candidate in family)
    pairs = {(labels[candidate.row], candidate.number) for candidate in family}
    classes = len({label for label, _ in pairs})
    return len(sizes) >= distinct and len(pairs) >= per_class * classes and 2 * max(sizes.values()) <= len(family)


def _repeats(family: list[_Candidate], labels: Sequence[str], paths: Sequence[str]) -> list[_Candidate]:
    """Those whose id is in several names of one class. `a/1.png` and `b/1.png` only count from 1 twice."""
    names: dict[tuple[str, str], set[str]] = {}
    for row, _, patient, _ in family:
        names.setdefault((labels[row], patient), set()).add(paths[row].rpartition("/")[2])
    return [candidate for candidate in family if len(names[labels[candidate.row], candidate.id]) > 1]


def _shortened(family: list[_Candidate]) -> list[_Candidate]:
    """A long number is the patient by itself, if it tells most ids apart: `B_14-22549AB` and `M_14-22549G` are one."""
    numbers = {patient: LONG_NUMBER.findall(patient) for patient in {candidate.id for candidate in family}}
    short = {patient: found[0] if len(found) == 1 else patient for patient, found in numbers.items()}
    if 2 * len(set(short.values())) <= len(short):
        return family
    return [candidate._replace(id=short[candidate.id]) for candidate in family]
