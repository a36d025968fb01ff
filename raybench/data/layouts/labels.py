"""From the labels that the data give to the study's classes."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from raybench.data.layouts.advice import paste
from raybench.data.layouts.listing import File, check_counts
from raybench.errors import InputError, some, suggest

BLANK, SEVERAL, OTHERS = "", "*|*", "*"
"""The keys of `classes` for images without a label, for those with several, and for every label not named."""
MISSING = re.compile(r"nan|null|n/?a|<na>|[-?.]+", re.IGNORECASE)
"""What programs write for a missing value. `None` is not among them: it is a usual name for the healthy class."""
LEFT_OUT = "its class is not in the study"

Classes = Mapping[str, str | None]


def loose(text: str) -> str:
    """A value without what does not change its meaning: case, spacing, hyphens in words, and decimal zeros."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"\s+|(?<=\d)[.,]0+$|(?<=[^\W\d_])([_-](?=\w)|\.$)", "", text)


def found_in(path: str, pattern: str) -> str:
    """What a pattern such as `data.label` finds: its first bracket, or else all of it."""
    match = re.search(pattern, path)
    return (match and match[min(1, match.re.groups)]) or BLANK


def with_classes(files: list[File], classes: Classes, source: Path) -> list[File]:
    """The files with their labels renamed, merged or left out. A label that cannot be a class is refused."""
    counts = Counter(file.label for file in files if not file.unwanted)
    findings = {label: _findings(label, counts) for label in counts}
    known = {*counts, *(finding for each in findings.values() for finding in each)}
    for key in classes.keys() - {BLANK, SEVERAL, OTHERS}:
        if not any(_names(key, label) for label in known):
            raise InputError(f"classes: {source} has no class '{key}'; {suggest(key, sorted(known))}")
    mapped = {label: _class_of(label, findings[label], classes) for label in counts}
    _check(files, counts, mapped, classes, source)
    if all(label == name for label, name in mapped.items()):
        return files

    def renamed(file: File) -> File:
        name = mapped[file.label]  # `replace` would take five times as long
        unwanted = None if name else LEFT_OUT
        return File(file.path, name or file.label, file.split, file.masks, file.patient, file.subgroups, unwanted)

    return [file if file.unwanted or mapped[file.label] == file.label else renamed(file) for file in files]


def _findings(label: str, known: Collection[str]) -> list[str]:
    """`a|b` and `[a, b]` list several findings. So does `a, b`, if each of them also occurs alone."""
    parts = [part.strip(" '\"") for part in re.split(r"[|,;]", label.strip("[]"))]
    if "|" in label:
        return [part.strip() for part in label.split("|")]
    return parts if len(parts) > 1 and (label.startswith("[") or all(part in known for part in parts)) else [label]


def _names(key: str, label: str) -> bool:
    return loose(key) == loose(label) or (label != BLANK and "*" in key and fnmatchcase(label, key))


def _key_for(label: str, classes: Classes) -> str | None:
    if label in classes:
        return label
    return next((key for key in classes if key not in (SEVERAL, OTHERS) and _names(key, label)), None)


def _class_of(label: str, findings: list[str], classes: Classes) -> str | None:
    """None if it is left out, and still joined by bars if it has several classes."""
    if label in classes or label == BLANK:
        return classes.get(label, BLANK)
    keys = {finding: _key_for(finding, classes) for finding in findings}
    names = {classes[key] for key in keys.values() if key is not None}
    if OTHERS not in classes:
        names |= {finding for finding, key in keys.items() if key is None}
    elif not names:
        return classes[OTHERS]
    if len(names) > 1 and SEVERAL in classes:
        return classes[SEVERAL]
    return None if None in names else "|".join(sorted(filter(None, names)))


def _check(files: list[File], counts: Counter[str], mapped: Classes, classes: Classes, source: Path) -> None:
    def share(labels: list[str]) -> str:
        first = next(file for file in files if file.label == labels[0] and not file.unwanted)
        return f"{sum(counts[label] for label in labels):,} of the images in {source}, such as {first.path},"

    missing = [
        label
        for label, name in mapped.items()
        if name == label and label not in classes and (label == BLANK or MISSING.fullmatch(label))
    ]
    dropped = {**classes, **dict.fromkeys(missing)}
    if several := [label for label, name in mapped.items() if name and "|" in name]:
        common = Counter(finding for label in several for finding in _findings(label, counts)).most_common(1)[0][0]
        raise InputError(
            f"{share(several)} have several labels ('{several[0]}'), and a study needs one class for each image.\n"
            f"To keep the images with a single label:{paste(classes=dropped | {SEVERAL: None})}"
            f"\nTo tell one finding from the rest:"
            + paste(classes={common: common, OTHERS: "other"} | dict.fromkeys(missing, "other"))
        )
    if missing:
        shown = some([f"'{label}'" if label else "blank" for label in missing])
        raise InputError(
            f"{share(missing)} have no label ({shown}). To leave them out, or with a class in place of null:"
            + paste(classes=dropped)
        )
    spellings: dict[str, str] = {}
    for name in sorted(filter(None, mapped.values())):
        if (first := spellings.setdefault(loose(name), name)) != name and not {first, name} <= set(classes.values()):
            raise InputError(
                f"{source} has the classes '{first}' and '{name}'. If they are one:"
                + paste(classes={**classes, name: first})
            )
    check_counts(source, classes=len(spellings))
