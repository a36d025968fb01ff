"""A sweep's status in its store. It tells others how far the sweep is, and by changing, that it is alive."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import Self

from raybench.engine.progress import Progress
from raybench.errors import InputError
from raybench.storage.store import Json, Store

STATUS = "status"
BEAT = 2
SILENCE = 4 * BEAT
"""After so many seconds without a beat, a sweep counts as dead."""


class Heartbeat:
    """Keeps the status up to date while work goes on."""

    def __init__(self, store: Store, progress: Progress, job: str | None = None) -> None:
        self.failures: dict[str, str] = {}
        self._store, self._progress, self._job = store, progress, job
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._write("running")
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._ended.set()
        self._thread.join(SILENCE)
        if kind is None:
            self._write("failed" if self.failures else "finished")
        elif not self._thread.is_alive():  # else the store is failing, and silence says the same
            with suppress(OSError):
                self._write("stopped")

    def _beat(self) -> None:
        while not self._ended.wait(BEAT):
            with suppress(OSError):  # the work itself reports a store that stays broken
                self._write("running")

    def _write(self, state: str) -> None:
        status = {"state": state, "time": time.time(), "job": self._job, "failures": self.failures}
        self._store.keep_record(STATUS, status | self._progress.snapshot())


def read_status(store: Store) -> Json | None:
    """The latest status. If that says `running`, this waits for a beat, so no two clocks need agree."""
    first = store.record(STATUS)
    if first is None or first["state"] != "running":
        return first
    deadline = time.monotonic() + SILENCE
    while time.monotonic() < deadline:
        time.sleep(0.25)
        if (latest := store.record(STATUS)) != first:
            return latest
    return first | {"state": "stopped"}


def ensure_free(store: Store) -> None:
    if (status := read_status(store)) and status["state"] == "running":
        raise InputError(f"another sweep is running in {store.files}")
