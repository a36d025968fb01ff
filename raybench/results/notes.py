"""What a reader of the results should know about the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from raybench.errors import some

Topic = Literal["reading", "patients", "leakage", "excluded", "other"]
"""How the files were read; how patients were found; where leakage is unchecked; which images were left out."""


@dataclass(frozen=True)
class Note:
    text: str
    """A sentence without its full stop. It names no file, folder or patient, so it can be shared."""
    private: tuple[str, ...] = ()
    """The names or examples that go with it, which a shared report leaves out."""
    topic: Topic = "other"

    def __str__(self) -> str:
        return f"{self.text}: {some(self.private, 3)}." if self.private else f"{self.text}."

    def stored(self) -> dict[str, Any]:
        """As `provenance.json` holds it."""
        return {"text": self.text, "private": list(self.private), "topic": self.topic}

    @staticmethod
    def restored(stored: dict[str, Any]) -> Note:
        return Note(stored["text"], tuple(stored["private"]), stored["topic"])
