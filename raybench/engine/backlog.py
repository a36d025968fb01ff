"""The units that wait for a turn, how many may run at once, and what is tried again."""

from __future__ import annotations

import heapq
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from raybench.engine.messages import DISK_FULL, Outcome, Setup, Started
from raybench.errors import DivergedError, InputError
from raybench.unit import Unit

ATTEMPTS = 3
DEATHS = 10
"""A unit outlives more lost processes than errors of its own, as spot nodes come and go."""
HOPELESS = (DivergedError.__name__, InputError.__name__, DISK_FULL)
DIED = "its process died, perhaps for lack of memory"


class Backlog:
    def __init__(self, setup: Setup, reply: Callable[[Started | Outcome], None]) -> None:
        self.devices, self.trials_per_device = setup.hardware.devices, setup.trials_per_device
        self.changed = threading.Condition()
        self._reply = reply
        self._waiting: list[tuple[int, int, Unit]] = []
        self._arrivals = count()
        self._running: dict[str, tuple[Unit, float]] = {}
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

    def add(self, unit: Unit) -> None:
        with self.changed:
            heapq.heappush(self._waiting, (-unit.urgency, next(self._arrivals), unit))
            self.changed.notify_all()

    def take(self, ticket: str) -> Unit | None:
        with self.changed:
            if not self.ready():
                return None
            unit = heapq.heappop(self._waiting)[-1]
            self._running[ticket] = unit, self.trials_per_device
            self._reply(Started(unit.key))
            return unit

    def finish(self, ticket: str, outcome: Outcome | None) -> None:
        """Take back a trial's slot. One whose process died has no outcome."""
        with self.changed:
            unit, shared_by = self._running.pop(ticket)
            outcome = outcome or Outcome(unit.key, error=DIED)
            if outcome.kind == "OutOfMemoryError" and shared_by > 1:
                self.trials_per_device = min(self.trials_per_device, shared_by // 2)
                self.add(unit)
            elif not self.settle(outcome):
                self.add(unit)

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
    def reserving(self, unit: Unit, devices: int) -> Iterator[None]:
        """Keep trials off so many devices while `unit` runs."""
        with self.changed:
            self._reply(Started(unit.key))
            self._reserved += devices
            self.changed.notify_all()
        try:
            yield
        finally:
            with self.changed:
                self._reserved -= devices
                self.changed.notify_all()
