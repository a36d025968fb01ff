"""Telling the user why no work is being done, and giving up in the end."""

from __future__ import annotations

from collections.abc import Callable

from raybench.errors import EngineError
from raybench.storage.task import Timer

STARTING = 45
"""After so many seconds, a process that has not started is worth a word."""
PATIENCE = 1800


class Watchdog:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._said: str | None = None
        self._asked: Timer | None = None

    def watch(self, stalled_for: float, explain: Callable[[], str | None], after: float = STARTING) -> None:
        """Call this every few seconds. It says each new explanation once, `after` so many seconds of waiting."""
        if stalled_for <= after:
            self._said = self._asked = None
        elif stalled_for > PATIENCE:
            raise EngineError(f"no work could start for {PATIENCE // 60} minutes. {explain() or ''}".strip())
        elif not self._asked or self._asked.due():
            self._asked = Timer(STARTING / 2)
            if (reason := explain()) and reason != self._said:
                self._say(reason)
                self._said = reason
