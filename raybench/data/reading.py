"""Reading many files on all cores, and naming every one that fails."""

from __future__ import annotations

import multiprocessing
import signal
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar, cast

from raybench.engine.progress import Progress
from raybench.errors import EngineError, InputError, some
from raybench.hardware.machine import cores

A = TypeVar("A")
B = TypeVar("B")

CHUNK = 64
MANY = 2000
"""Pillow decodes large files without the interpreter's lock, but threads gain nothing on so many small ones."""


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
    """Forked, so that they share the listing and its arrays rather than get a copy each.

    Each has a pipe of its own, which closes if it is killed. A pool's shared queue would wait for ever for the rest of
    a half-written result.
    """
    import cv2

    context, count = multiprocessing.get_context("fork"), min(cores(), len(starts))
    readers: dict[Connection, BaseProcess] = {}
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # its threads do not survive a fork
    try:
        for first in range(count):
            ours, theirs = context.Pipe(duplex=False)
            process = context.Process(target=_serve, args=(work, starts[first::count], theirs, [*readers, ours]))
            process.start()
            readers[ours] = process
            theirs.close()
        yield from _in_order(starts, {pipe: deque(starts[n::count]) for n, pipe in enumerate(readers)})
    finally:
        for pipe, reader in readers.items():
            reader.kill()
            reader.join()
            pipe.close()
        cv2.setNumThreads(threads)


def _in_order(starts: range, owed: dict[Connection, deque[int]]) -> Iterator[Any]:
    """The chunk for each of `starts`. `owed` has those that each pipe will send, in its order."""
    received: dict[int, Any] = {}
    for start in starts:
        while start not in received:
            for pipe in cast(list[Connection], wait([pipe for pipe, rest in owed.items() if rest])):
                try:
                    chunk = pipe.recv()
                except (EOFError, OSError):
                    raise EngineError(
                        "a process that was reading images has died: memory ran out, or a damaged file crashed it"
                    ) from None
                if isinstance(chunk, Exception):
                    raise chunk
                received[owed[pipe].popleft()] = chunk
        yield received.pop(start)


def _serve(work: Callable[[int], Any], starts: range, pipe: Connection, parents_ends: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for end in parents_ends:
        end.close()  # so that sending fails, and ends this process, once the parent is gone
    with suppress(BrokenPipeError):
        try:
            for start in starts:
                pipe.send(work(start))
        except Exception as error:
            error.add_note(traceback.format_exc())
            pipe.send(error)
