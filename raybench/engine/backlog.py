"""The units that wait for a turn, how many may run at once, and what is tried again."""

from __future__ import annotations

import heapq
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from raybench.engine.messages import Outcome, Setup
from raybench.errors import DivergedError, InputError
from raybench.unit import Unit

ATTEMPTS = 3
HOPELESS = (DivergedError.__name__, InputError.__name__)


class Backlog:
    def __init__(self, setup: Setup, reply: Callable[[Outcome], None]) -> None:
        self.trials_per_device = setup.trials_per_device
        self.changed = threading.Condition()
        self._setup, self._reply = setup, reply
        self._waiting: list[tuple[int, int, Unit]] = []
        self._arrivals = count()
        self._running: dict[str, tuple[Unit, int]] = {}
        self._failures: Counter[str] = Counter()
        self._reserved = 0

    @property
    def slots(self) -> int:
        """How many trials fit beside the generators. They go first, being the longest work."""
        if self._setup.gpus:
            return (self._setup.gpus - self._reserved) * self.trials_per_device
        return min(self._setup.cores - self._reserved, self.trials_per_device)

    @property
    def running(self) -> int:
        return len(self._running)

    def ready(self) -> bool:
        return bool(self._waiting) and self.running < self.slots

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
            return unit

    def finish(self, ticket: str, outcome: Outcome | None) -> None:
        """Take back a trial's slot. One whose process died has no outcome."""
        with self.changed:
            unit, shared_by = self._running.pop(ticket)
            outcome = outcome or Outcome(unit.key, error="its process died, perhaps for lack of memory")
            if outcome.kind == "OutOfMemoryError" and shared_by > 1:
                self.trials_per_device = min(self.trials_per_device, shared_by // 2)
                self.add(unit)
            elif not self.settle(outcome):
                self.add(unit)

    def settle(self, outcome: Outcome) -> bool:
        """Pass `outcome` on to the sweep, unless it is a failure that is worth another attempt."""
        with self.changed:
            if outcome.error and outcome.kind not in HOPELESS:
                self._failures[outcome.key] += 1
                if self._failures[outcome.key] < ATTEMPTS:
                    return False
            self._reply(outcome)
            return True

    @contextmanager
    def reserving(self, devices: int) -> Iterator[None]:
        """Keep trials off so many GPUs, or else cores."""
        self._reserve(devices)
        try:
            yield
        finally:
            self._reserve(-devices)

    def _reserve(self, devices: int) -> None:
        with self.changed:
            self._reserved += devices
            self.changed.notify_all()
