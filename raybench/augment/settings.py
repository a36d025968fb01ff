"""A scenario's `transform`: changes to training images that are drawn anew each time an image is shown."""

from __future__ import annotations

import json
import re
from typing import Any

from pydantic import model_serializer, model_validator

from raybench.config import plugins
from raybench.config.settings import Settings

FORMS = "write a name such as `mixed`, a name with arguments such as `{HorizontalFlip: {p: 0.5}}`, or a list of these"
VERSIONS = {"distortion": 2, "mixed": 2}
"""By group, where it is not 1. Raise a group's when a change of code changes its results."""
Step = tuple[str, dict[str, Any]]
"""The name of a group or of an albumentations transform, and its arguments."""


class Transform(Settings):
    """Read from, and written as, a name, `{name: {argument: value}}`, or a list of these that apply in turn."""

    text: str
    """The steps as JSON, which can be hashed."""

    @property
    def steps(self) -> list[Step]:
        return [(name, arguments) for name, arguments in json.loads(self.text)]

    def keyed(self) -> Any:
        """A group counts with its version, and a plug-in's transform with the digest of its file."""
        defined = plugins.defined()
        versions = {
            name: VERSIONS.get(name) or (plugins.version(defined[name]) if name in defined else None)
            for name in re.findall(r'"(\w+)"', self.text)  # at any depth
        }
        versions = {name: version for name, version in versions.items() if version}
        return {"steps": super().keyed(), "versions": versions} if versions else super().keyed()

    def check(self, size: int, channels: int) -> None:
        """Refuse a transform that does not exist, or cannot be applied to images of this shape."""
        from raybench.augment.augmenter import Augmenter

        Augmenter(self.steps, size).check(size, channels)

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: Any) -> Any:
        return given if isinstance(given, Transform) else {"text": json.dumps(parse(given), sort_keys=True)}

    @model_serializer
    def _write(self) -> Any:
        written = [{name: arguments} if arguments else name for name, arguments in self.steps]
        return written if len(written) > 1 else written[0]


def parse(given: Any) -> list[Step]:
    return [_step(each) for each in (given if isinstance(given, list | tuple) and given else [given])]


def _step(given: Any) -> Step:
    match list(given.items()) if isinstance(given, dict) else [(given, None)]:
        case [(str(name), None | dict() as arguments)]:
            return name, _converted(arguments or {})
    raise ValueError(f"{FORMS}, not {given!r:.80}")


def _converted(value: Any) -> Any:
    """Study files are read as text, and only albumentations knows the types: so text becomes what it looks like."""
    match value:
        case dict():
            return {str(key): _converted(each) for key, each in value.items()}
        case list() | tuple():
            return [_converted(each) for each in value]
        case str() if value.lower() in ("true", "false"):
            return value.lower() == "true"
        case str() if re.fullmatch(r"[-+]?\d+", value):
            return int(value)
        case str() if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
            return float(value)
        case str() | int() | float() | None:
            return value
    raise ValueError(f"an argument must be a number, text, a list or a mapping, not {value!r:.80}")
