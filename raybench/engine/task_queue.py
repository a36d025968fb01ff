"""The tasks that wait for a turn, how many may run at once, and what is tried again."""

from __future__ import annotations

import heapq
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from raybench.engine.messages import DISK_FULL, EngineSetup, Outcome, Started
from raybench.errors import DivergedError, InputError
from raybench.storage.task import Task

ATTEMPTS = 3
DEATHS = 10
"""A task outlives more lost processes than errors of its own, as spot nodes come and go."""
HOPELESS = (DivergedError.__name__, InputError.__name__, DISK_FULL)
DIED = "its process died, perhaps for lack of memory"


class TaskQueue:
    def __init__(self, setup: EngineSetup, reply: Callable[[Started | Outcome], None]) -> None:
        self.devices, self.trials_per_device = setup.hardware.devices, setup.trials_per_device
        self.changed = threading.Condition()
        self._reply = reply
        self._waiting: list[tuple[int, int, Task]] = []
        self._arrivals = count()
        self._running: dict[str, tuple[Task, float]] = {}
        self._failures: Counter[tuple[str, bool]] = Counter()
        self._reserved = 0

    @property
    def slots(self) -> int:
        """How many trials fit beside the generators. Those go first, being the longest work."""
        free = self.devices - self._reserved
        return max(1, int(free * self.trials_per_device + 1e-9)) if free > 0 else 0

    @property
    def running(self) -> int:
        return len(self._running)

    def ready(self) -> bool:
        return bool(self._waiting) and self.running < self.slots

    def resize(self, devices: int) -> None:
        with self.changed:
            self.devices = devices
            self.changed.notify_all()

    def add(self, task: Task) -> None:
        with self.changed:
            heapq.heappush(self._waiting, (-task.priority, next(self._arrivals), task))
            self.changed.notify_all()

    def take(self, ticket: str) -> Task | None:
        with self.changed:
            if not self.ready():
                return None
            task = heapq.heappop(self._waiting)[-1]
            self._running[ticket] = task, self.trials_per_device
            self._reply(Started(task.key))
            return task

    def finish(self, ticket: str, outcome: Outcome | None) -> None:
        """Take back a trial's slot. One whose process died has no outcome."""
        with self.changed:
            task, shared_by = self._running.pop(ticket)
            outcome = outcome or Outcome(task.key, error=DIED)
            if outcome.kind == "OutOfMemoryError" and shared_by > 1:
                self.trials_per_device = min(self.trials_per_device, shared_by // 2)
                self.add(task)
            elif not self.settle(outcome):
                self.add(task)

    def settle(self, outcome: Outcome) -> bool:
        """Pass `outcome` on to the sweep, unless it is a failure that is worth another attempt."""
        with self.changed:
            if outcome.error and outcome.kind not in HOPELESS:
                died = outcome.error == DIED
                self._failures[outcome.key, died] += 1
                if self._failures[outcome.key, died] < (DEATHS if died else ATTEMPTS):
                    return False
            self._reply(outcome)
            return True

    @contextmanager
    def reserving(self, task: Task, devices: int) -> Iterator[None]:
        """Keep trials off so many devices while `task` runs."""
        with self.changed:
            self._reply(Started(task.key))
            self._reserved += devices
            self.changed.notify_all()
        try:
            yield
        finally:
            with self.changed:
                self._reserved -= devices
                self.changed.notify_all()
