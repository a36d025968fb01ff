"""A task of work: a frozen description of its inputs, and a plain function that stores its result."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from raybench.storage.store import SCRATCH, Json, Store, make_key

if TYPE_CHECKING:
    from raybench.hardware.device import Device

UNKEYED = {"keyed": False}
"""The metadata of a task's field that has no effect on its result."""


@dataclass(frozen=True)
class Task(ABC):
    """Its fields are all that its result depends on, and its key hashes them."""

    stage: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise this when a change of code changes the stage's results."""
    priority: ClassVar[int] = 1
    """Higher goes first. Work that nothing long waits for has 0."""

    @cached_property
    def key(self) -> str:
        inputs = {each.name: getattr(self, each.name) for each in fields(self) if each.metadata != UNKEYED}
        return make_key(self.stage, [self.version, inputs])

    def keyed(self) -> str:
        return self.key

    def result(self, store: Store) -> Json | None:
        """What this task found, if it is finished."""
        return store.find(self.key)

    def parameters(self) -> dict[str, str | float]:
        """The settings that Ray's dashboard and experiment trackers show. They name no file or patient."""
        return {}

    def scores(self, store: Store) -> list[dict[str, float]]:
        """What the finished task measured, for the same displays: an item for each epoch, or just one."""
        return []

    @abstractmethod
    def run(self, worker: TaskContext) -> None:
        """Do the work and write it to `worker.store`."""


@dataclass(frozen=True)
class ParallelTask(Task):
    """A task that several processes run together, joined by `torch.distributed`."""

    @abstractmethod
    def workers(self, gpus: int) -> int:
        """How many processes it wants, given the number of GPUs."""


@dataclass
class Timer:
    """Says when something that is done every so many seconds is due again."""

    interval: float
    last: float = field(default_factory=time.monotonic)

    def due(self) -> bool:
        if time.monotonic() - self.last < self.interval:
            return False
        self.last = time.monotonic()
        return True


@dataclass
class TaskContext:
    """What a task is given to run with."""

    store: Store
    device: Device
    rank: int = 0
    size: int = 1
    checkpoints: Timer = field(default_factory=lambda: Timer(60))
    _notes: Timer = field(default_factory=lambda: Timer(3))
    _first: tuple[float, float] | None = None

    def report(self, task: Task, done: float) -> None:
        """Let the progress display know what share of `task` is done, and how fast that share is growing."""
        self._first = self._first or (done, time.monotonic())
        if self.rank == 0 and done > self._first[0] and self._notes.due():
            seconds = (time.monotonic() - self._first[1]) / (done - self._first[0])
            self.store.keep_record(f"{SCRATCH}/{task.key}", {"done": done, "seconds": seconds})
