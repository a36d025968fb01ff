"""What a reader of the results should know about the data."""

from dataclasses import dataclass
from typing import Literal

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
