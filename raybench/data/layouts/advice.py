"""The lines of a study that a refusal offers, ready to paste."""

from __future__ import annotations

import json
import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

from raybench.data.layouts.listing import split_named
from raybench.data.layouts.masks import IMAGES
from raybench.errors import some

MAX_VALUES = 12
"""A part of the paths with more distinct values than this is not offered as the class."""
MAX_OFFERS = 4
SAMPLE = 2000


def paste(**settings: object) -> str:
    """Keys of `data`, as lines of a study file and as a command's options, to end a message with."""
    lines = "".join(f"    {key}: {as_yaml(value)}\n" for key, value in settings.items())
    options = [
        f"--data {shlex.quote(str(value))}" if key == "path" else f"--set {_quoted(f'data.{key}={as_yaml(value)}')}"
        for key, value in settings.items()
    ]
    return f"\n\n  data:\n{lines}  # or: {' '.join(options)}\n"


def for_external(message: str, name: str) -> str:
    """A message with its lines of study moved under an external set."""

    def moved(block: re.Match[str]) -> str:
        return f"  data:\n    external:\n      {as_yaml(name)}:\n{textwrap.indent(block[1], '    ')}"

    return re.sub(r"^  data:\n((?:    (?!exclude:).*\n)+)  # or: .*\n", moved, message, flags=re.MULTILINE)


def label_offers(paths: Sequence[str]) -> str:
    """For each folder or word of the paths that could be the class, its values and the `label` that takes it."""
    sample = paths[:: max(1, len(paths) // SAMPLE)]
    depth = min((path.count("/") for path in sample), default=0)
    offers: dict[frozenset[str], str] = {}
    patterns = [r"[ _-]([^ _/.-]+)\.\w+$", r"[ _-]([^ _/.-]+)/[^/]+$", r"([^/]+)/[^/]+$", r"(?:^|/)([A-Za-z]+)[^/]*$"]
    patterns[2:2] = ["^" + (f"(?:[^/]+/){{{level}}}" if level else "") + "([^/]+)/" for level in range(depth)]
    for pattern in patterns:
        found = [re.search(pattern, path) for path in sample]
        values = Counter(match[1] for match in found if match)
        storage = any(split_named(value) or value.lower() in IMAGES for value in values)
        if all(found) and 2 <= len(values) <= MAX_VALUES and not storage:
            offers.setdefault(frozenset(values), f"\nFor the classes {some(sorted(values), 6)}:{paste(label=pattern)}")
    return "".join(list(offers.values())[:MAX_OFFERS])


def as_yaml(value: object) -> str:
    """YAML on one line, as a person would type it."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_yaml(key)}: {as_yaml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_yaml, value))}]"
    if not isinstance(value, str) or not value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    plain = re.fullmatch(r"-?\w([\w ./-]*\w)?", value) and value.lower() != "null"
    return value if plain else "'" + value.replace("'", "''") + "'"


def _quoted(word: str) -> str:
    """For a shell. Double quotes read better around single ones, where nothing in them would be expanded."""
    return f'"{word}"' if "'" in word and not re.search(r'["`!]|\$[^\']|\\[\\$]', word) else shlex.quote(word)
