"""Reading results of earlier formats as the current one. Nothing on disk changes."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from raybench.results import names
from raybench.results.formats import FORMAT, checksum, parse_provenance, study_yaml
from raybench.results.notes import Note, Topic
from raybench.storage.store import Json

_STUDY_KEYS = {"name", "fit", "fractions", "saliency", "gpu"}
_TRAIN_KEYS = {"optimizer", "head", "effort", "min_steps", "patience", "class_weights", "mixup"}
"""Format 2 wrote every key of a study. These are among them, and nobody types them all."""
_IMPLIED: Json = {
    "score_by": "image",
    "data": {"window": "min-max", "pad": False},
    "train": {
        "weight_decay": 0.0,
        "schedule": "constant",
        "label_smoothing": 0.0,
        "keep": "best",
        "freeze": False,
        "head_init": "random",
    },
}
"""The keys that format 2 lacks, with the values that give its behaviour."""

_COUNT = r"[\d,]+"
_REASONS = (
    "it cannot be read|its mask is empty|it shows annotation marks|it is in data.exclude|its class is not in the study"
    r"|same patient or picture as a (?:training|validation|test) image"
)
_MASK_FAULTS = rf"(?:{_COUNT} (?:empty|far too small|far too large|in too many pieces|out of place)(?:, )?)+"
_SENTENCES: dict[str, Topic] = {
    rf"(Images without a patient id \(see data.group\), for which patient leakage is unchecked: {_COUNT})": "leakage",
    rf"(Images with an exact or near duplicate, each set of them kept in one split: {_COUNT})": "other",
    rf"(Pairs of duplicates with different labels: {_COUNT})": "other",
    rf"(Test images with annotation marks, also scored on their own: {_COUNT})": "other",
    rf"(Images excluded \((?:{_REASONS})\): {_COUNT})": "excluded",
    rf"({_COUNT} images had colour and were made grey \(see data.colour\))": "reading",
    rf"({_COUNT} rows repeat an image, which is counted once)": "reading",
    rf"({_COUNT} images have no mask, and are not used)": "reading",
    rf"({_COUNT} images beside the listed ones are not listed, and not used): (.*)": "reading",
    rf"({_COUNT} files were not read as images), such as (.*)": "reading",
    "(Labels and the split are from COVID-CT's lists, which name no patients)": "reading",
    rf"(The segmenter drew the masks of {_COUNT} images)": "other",
    rf"({_COUNT} of its masks are implausible \({_MASK_FAULTS}\); `samples.note` names them)": "other",
}
"""The sentences of format 2 that begin with fixed words. The first group is public, and a second is private."""


def upgraded(provenance: Json) -> Json:
    """A stored provenance in the current format."""
    if provenance["format"] > 2:
        return provenance | {"format": FORMAT}
    notes = [_note(sentence).stored() for sentence in provenance["notes"]]
    return provenance | {"format": FORMAT, "notes": notes, "plugins": [], "study": upgraded_study(provenance["study"])}


def later_tables(provenance: Json) -> list[str]:
    """The tables that came after a stored provenance's format. They are read as empty."""
    return ["fidelity"] if provenance["format"] < 4 else []


def upgraded_study(study: Json) -> Json:
    """A study that format 2 resolved keeps its meaning, whatever today's defaults are. Any other is left alone."""
    train = study.get("train")
    resolved = study.keys() >= _STUDY_KEYS and isinstance(train, dict) and train.keys() >= _TRAIN_KEYS
    if not resolved or study["train"].keys() >= _IMPLIED["train"].keys():
        return study
    sources = study["sources"] if isinstance(study.get("sources"), dict) else {}
    classical = [name for name, each in sources.items() if isinstance(each, dict) and each.get("kind") == "classical"]
    return dict(_filled(study, _IMPLIED | {"sources": {name: {"interpolation": "bilinear"} for name in classical}}))


def unlisted_files(read: Callable[[str], bytes | None], remote: bool) -> dict[str, str]:
    """The files that raybench wrote to a folder without a manifest, as format 2's are, with their checksums.

    Its provenance vouches for the tables, the pictures and the study, and the report kept a record of its own.
    """
    try:
        recorded = json.loads(read(names.RECORD) or b"")["files"]
        found = {name: str(each) for name, each in recorded.items() if names.REPORT.fullmatch(name)}
        own = [names.RECORD]
    except (ValueError, LookupError, TypeError, AttributeError):
        found, own = {}, []
    if provenance := parse_provenance(read(names.PROVENANCE)):
        found[names.STUDY] = checksum(study_yaml(provenance["study"]).encode())
        tables = [name for name in names.TABLES if name.removesuffix(".parquet") not in later_tables(provenance)]
        own += [names.PROVENANCE, *tables, *map(names.picture_name, range(len(provenance["pictures"])))]
        if b'"raybench":' in (read(names.MODEL) or b"")[:100]:
            own.append(names.MODEL)
        if remote:  # the copy under a URI came without the record, but the page names its figures and tables
            saved = re.findall(r"<small>([\w/-]+)\.(\w+), \.(\w+)<", (read(names.PAGE) or b"").decode(errors="replace"))
            own += [names.PAGE, *(f"{stem}.{suffix}" for stem, *suffixes in saved for suffix in suffixes)]
    return found | {name: checksum(content) for name in filter(names.is_result, own) if (content := read(name))}


def _filled(given: Any, implied: Any) -> Any:
    if not isinstance(given, dict) or not isinstance(implied, dict):
        return given
    return given | {key: _filled(given.get(key, value), value) for key, value in implied.items()}


def _note(sentence: str) -> Note:
    """Format 2 had file names inside its sentences, so one that is not known is private as a whole."""
    sentence = sentence.removesuffix(".")
    for pattern, topic in _SENTENCES.items():
        if match := re.fullmatch(pattern, sentence, re.DOTALL):
            return Note(match[1], match.groups()[1:], topic)
    return Note("A note on the data", (sentence,))
