"""The messages between a sweep and its engine's process.

The sweep sends its `Tracking`, an `EngineSetup`, a `Request` for each task, and `Finish`. The engine answers each
request with `Started` and an `Outcome`. At any time it may send a `Notice`, or the exception that stops it.
"""

from __future__ import annotations

import errno
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from raybench.config.plugins import Plugin
from raybench.config.settings import Gpu
from raybench.errors import first_line
from raybench.hardware.machine import Hardware
from raybench.storage.store import Store
from raybench.storage.task import Task

DISK_FULL = "DiskFull"
UNUSABLE_NODE = "UnusableNode"


@dataclass(frozen=True)
class EngineSetup:
    """It is pickled before any task, whose classes may come from its `plugins`."""

    store: Store
    hardware: Hardware
    trials_per_node: int
    gpu: Gpu
    weights: tuple[Path, ...] = ()
    """The files that every node needs."""
    plugins: tuple[Plugin, ...] = ()

    @property
    def trials_per_device(self) -> float:
        """Above 1 where trials share a GPU, and below 1 where memory is too short for one on every core."""
        return self.trials_per_node / self.hardware.per_node

    @property
    def generator_threads(self) -> int:
        """On a CPU, a generator takes half of a node, and leaves the rest to the work that does not need it."""
        return 1 if self.hardware.on_gpu else max(1, self.hardware.per_node // 2)

    def __str__(self) -> str:
        trials = max(1, int(self.hardware.devices * self.trials_per_device))
        limit = " (exclusive compute mode forbids sharing a GPU)" if self.hardware.exclusive else ""
        return f"{self.hardware}, {trials} {'trial' if trials == 1 else 'trials'} at a time{limit}"


@dataclass(frozen=True, eq=False)
class Request:
    task: Task
    name: str


class Finish:
    """The sweep was not interrupted, and waits until the trackers have every trial."""


@dataclass(frozen=True)
class Notice:
    """A line for the user."""

    text: str


@dataclass(frozen=True)
class Started:
    key: str


@dataclass(frozen=True)
class Outcome:
    key: str
    seconds: float = 0
    error: str | None = None
    kind: str | None = None
    """The class of the exception behind `error`, or `DISK_FULL` or `UNUSABLE_NODE`, which stop the sweep."""
    scores: list[dict[str, float]] = field(default_factory=list)

    @staticmethod
    def of(key: str, error: BaseException) -> Outcome:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        return Outcome(key, error=first_line(error), kind=DISK_FULL if full else type(error).__name__)


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def received(pipe: IO[bytes]) -> Iterator[Any]:
    """The messages from the other process, until it closes the pipe or dies."""
    while True:
        try:
            yield pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            return
