"""Reading many files on all cores, and naming every one that fails."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, TypeVar

from raybench.engine.progress import Progress
from raybench.errors import InputError, some
from raybench.hardware.machine import cores

A = TypeVar("A")
B = TypeVar("B")

CHUNK = 64
MANY = 2000
"""Pillow decodes large files without the interpreter's lock, but threads gain nothing on so many small ones."""
_inherited: list[Callable[[int], Any]] = []


def read_all(
    items: Sequence[A], read: Callable[[A], B], progress: Progress, stage: str = "Read images"
) -> list[B | InputError]:
    """What `read` makes of each item, or why it could not."""

    def attempt(item: A) -> B | InputError:
        try:
            return read(item)
        except InputError as error:
            return error

    outcomes: list[B | InputError] = []
    advance, starts = progress.counter(stage, len(items)), range(0, len(items), CHUNK)
    spread = _in_processes if len(items) >= MANY and sys.platform == "linux" else _in_threads
    for chunk in spread(lambda start: [attempt(item) for item in items[start : start + CHUNK]], starts):
        outcomes += chunk
        advance(len(chunk))
    return outcomes


def all_read(outcomes: Sequence[B | InputError], advice: str = "") -> list[B]:
    """The outcomes, unless some are errors, which are then raised as one."""
    if errors := [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]:
        raise InputError(f"{len(errors):,} of the files cannot be read{advice}:\n  " + some(errors, 1000, "\n  "))
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)]


def _in_threads(work: Callable[[int], B], starts: range) -> Iterator[B]:
    with ThreadPoolExecutor(cores()) as threads:
        yield from threads.map(work, starts)


def _in_processes(work: Callable[[int], B], starts: range) -> Iterator[B]:
    """Forked, so that they share the listing and its arrays rather than get a copy each."""
    import cv2

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # its threads do not survive a fork
    try:
        with ProcessPoolExecutor(cores(), multiprocessing.get_context("fork"), _inherit, (work,)) as processes:
            yield from processes.map(_do, starts)
    finally:
        cv2.setNumThreads(threads)


def _inherit(work: Callable[[int], Any]) -> None:
    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    _inherited.append(work)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    threading.Thread(target=end_with_parent, daemon=True).start()


def _do(start: int) -> Any:
    return _inherited[0](start)
