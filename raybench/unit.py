"""A unit of work: a frozen description of its inputs, and a plain function that stores its result."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from raybench.store import SCRATCH, Facts, Store, make_key

if TYPE_CHECKING:
    from raybench.device import Device

UNKEYED = {"keyed": False}
"""The metadata of a unit's field that has no effect on its result."""


@dataclass(frozen=True)
class Unit(ABC):
    """Its fields are all that its result depends on, and its key hashes them."""

    stage: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise this when a change of code changes the stage's results."""
    urgency: ClassVar[int] = 1
    """Higher goes first. Work that nothing long waits for has 0."""

    @cached_property
    def key(self) -> str:
        inputs = {each.name: getattr(self, each.name) for each in fields(self) if each.metadata != UNKEYED}
        return make_key(self.stage, [self.version, inputs])

    def keyed(self) -> str:
        return self.key

    def result(self, store: Store) -> Facts | None:
        """What this unit found, if it is finished."""
        return store.find(self.key)

    @abstractmethod
    def run(self, worker: Worker) -> None:
        """Do the work and write it to `worker.store`."""


@dataclass(frozen=True)
class ParallelUnit(Unit):
    """A unit that several processes run together, joined by `torch.distributed`."""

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
class Worker:
    """What a unit is given to run with."""

    store: Store
    device: Device
    rank: int = 0
    size: int = 1
    checkpoints: Timer = field(default_factory=lambda: Timer(60))
    _notes: Timer = field(default_factory=lambda: Timer(3))
    _first: tuple[float, float] | None = None

    def report(self, unit: Unit, done: float) -> None:
        """Let the progress display know what share of `unit` is done, and how fast that share is growing."""
        self._first = self._first or (done, time.monotonic())
        if self.rank == 0 and done > self._first[0] and self._notes.due():
            seconds = (time.monotonic() - self._first[1]) / (done - self._first[0])
            self.store.keep_record(f"{SCRATCH}/{unit.key}", {"done": done, "seconds": seconds})
