"""The tasks that wait for a device, how many may run at once, and what is tried again."""

from __future__ import annotations

import heapq
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from raybench.engine.messages import DISK_FULL, UNUSABLE_NODE, EngineSetup, Notice, Outcome, Request, Started
from raybench.errors import DivergedError, InputError
from raybench.storage.task import ParallelTask

ATTEMPTS = 3
DEATHS = 10
"""A task outlives more lost processes than errors of its own, as spot nodes come and go."""
HOPELESS = (DivergedError.__name__, InputError.__name__, DISK_FULL, UNUSABLE_NODE)
DIED = "its process died, perhaps for lack of memory"
OUT_OF_MEMORY = "OutOfMemoryError"
IDLE_SECONDS = 120
"""For how long a process without work is kept for the next task. Starting one costs about ten seconds."""


@dataclass(frozen=True)
class Placement:
    nodes: tuple[str, ...]
    """The node of each of a parallel task's workers."""
    threads: int
    """The cores of each worker, or 1 for its GPU."""
    beside_idle_trials: bool


@dataclass(eq=False)
class Reservation:
    """Devices that are kept free of trials for a parallel task."""

    request: Request
    placement: Placement
    started: bool = False


@dataclass
class _Trial:
    request: Request
    trials_per_device: float
    started: bool = False


class TaskQueue:
    """Shares the devices of the nodes that exist now. Parallel tasks go first, being the longest work."""

    def __init__(
        self,
        setup: EngineSetup,
        reply: Callable[[Started | Notice], None],
        report: Callable[[Request, Outcome], None],
        local: bool,
    ) -> None:
        self.hardware = setup.hardware
        self.trials_per_device = setup.trials_per_device
        self.nodes: dict[str, int] = {}
        self.changed = threading.Condition()
        self.admitted: deque[Reservation] = deque()
        self._threads = setup.generator_threads
        self._reply = reply
        self._report = report
        self._may_overlap = local
        self._growing = False
        self._waiting: list[tuple[int, int, Request]] = []
        self._waiting_parallel: deque[Request] = deque()
        self._arrivals = count()
        self._trials: dict[str, _Trial] = {}
        self._reservations: list[Reservation] = []
        self._failures: Counter[tuple[str, bool]] = Counter()
        self._last_progress = time.monotonic()

    @property
    def overlap(self) -> bool:
        """Whether idle processes may stay on a device that a task of the other kind is using.

        That needs spare memory, and a machine where Ray has no choice of GPU to make.
        """
        if self.hardware.on_gpu:
            return self._may_overlap and self.hardware.devices == 1 and self.trials_per_device > 1
        return self._may_overlap and self.trials_per_device >= 1

    @property
    def slots(self) -> int:
        """How many trials fit beside the parallel tasks."""
        free = sum(self._free().values())
        return max(1, int(free * self.trials_per_device + 1e-9)) if free else 0

    @property
    def running(self) -> int:
        return len(self._trials)

    @property
    def clearing(self) -> set[str]:
        """The nodes where trials must give up their processes, so that a parallel task can start."""
        starting = (each.placement for each in self._reservations if not each.started)
        return self.nodes.keys() & {node for each in starting if not each.beside_idle_trials for node in each.nodes}

    def ready(self) -> bool:
        return bool(self._waiting) and self.running < self.slots

    def demand(self) -> int:
        """How many devices there is work for, up to the cluster's largest size."""
        hardware = self.hardware
        with self.changed:
            parallel = [*self._waiting_parallel, *(each.request for each in self._reservations)]
            trials = math.ceil((len(self._waiting) + self.running) / self.trials_per_device)
        sizes = (self._shape(request, hardware.per_node, hardware.devices) for request in parallel)
        return min(hardware.devices, trials + sum(workers * threads for workers, threads in sizes))

    def stalled_for(self) -> float:
        """For how many seconds there has been work, and no process doing any."""
        with self.changed:
            assigned: list[_Trial | Reservation] = [*self._trials.values(), *self._reservations]
            if any(each.started for each in assigned) or not (assigned or self._waiting or self._waiting_parallel):
                self._last_progress = time.monotonic()
            return time.monotonic() - self._last_progress

    def resize(self, nodes: dict[str, int], growing: bool = False) -> None:
        """Take the devices of each node. While `growing`, a task that would span more nodes waits for them."""
        with self.changed:
            self.nodes = nodes
            self._growing = growing
            self._admit()

    def add(self, request: Request) -> None:
        with self.changed:
            if isinstance(request.task, ParallelTask):
                self._waiting_parallel.append(request)
            else:
                heapq.heappush(self._waiting, (-request.task.priority, next(self._arrivals), request))
            self._admit()

    def take(self, trial_id: str) -> Request | None:
        with self.changed:
            if not self.ready():
                return None
            request = heapq.heappop(self._waiting)[-1]
            self._trials[trial_id] = _Trial(request, self.trials_per_device)
            return request

    def start(self, work: str | Reservation) -> None:
        """Note that a trial, or a parallel task, has its processes."""
        with self.changed:
            assigned = self._trials[work] if isinstance(work, str) else work
            assigned.started = True
            self._last_progress = time.monotonic()
            self._reply(Started(assigned.request.task.key))
            self.changed.notify_all()

    def finish(self, trial_id: str, outcome: Outcome | None) -> None:
        """Take back a trial's slot. One whose process died has no outcome."""
        with self.changed:
            trial = self._trials.pop(trial_id)
            outcome = outcome or Outcome(trial.request.task.key, error=DIED)
            if outcome.kind == OUT_OF_MEMORY and trial.trials_per_device > 1:
                if (fewer := trial.trials_per_device // 2) < self.trials_per_device:
                    self.trials_per_device = fewer
                    self._reply(Notice(f"A GPU ran out of memory, so each now runs {fewer:.0f} at a time."))
                self.add(trial.request)
            elif not self._settle(trial.request, outcome):
                self.add(trial.request)
            self.changed.notify_all()

    def release(self, reservation: Reservation, outcome: Outcome | None) -> None:
        """Take back a parallel task's devices. One that never got them has no outcome, and uses up no attempt."""
        with self.changed:
            self._reservations.remove(reservation)
            if outcome and outcome.kind == OUT_OF_MEMORY and reservation.placement.beside_idle_trials:
                self._may_overlap = False
                outcome = None
            if not (outcome and self._settle(reservation.request, outcome)):
                self._waiting_parallel.appendleft(reservation.request)
            self._admit()

    def _settle(self, request: Request, outcome: Outcome) -> bool:
        """Report `outcome`, unless it is a failure that is worth another attempt."""
        if outcome.error and outcome.kind not in HOPELESS:
            died = outcome.error == DIED
            self._failures[outcome.key, died] += 1
            if self._failures[outcome.key, died] < (DEATHS if died else ATTEMPTS):
                return False
        self._report(request, outcome)
        return True

    def _admit(self) -> None:
        for request in list(self._waiting_parallel):
            if placement := self._place(request):
                self._waiting_parallel.remove(request)
                self._reservations.append(reservation := Reservation(request, placement))
                self.admitted.append(reservation)
        self.changed.notify_all()

    def _place(self, request: Request) -> Placement | None:
        """Free devices for a parallel task: on one node, unless no node is large enough."""
        if not self.nodes:
            return None
        largest = max(self.nodes.values())
        workers, threads = self._shape(request, largest, sum(self.nodes.values()))
        if self._growing and largest == 1 and workers < self._shape(request, 1, self.hardware.devices)[0]:
            return None
        seats = [node for node, free in self._free().most_common() for _ in range(free // threads)][:workers]
        if len(seats) < workers or (workers * threads <= largest and len(set(seats)) > 1):
            return None
        return Placement(tuple(seats), threads, self.overlap)

    def _shape(self, request: Request, per_node: int, devices: int) -> tuple[int, int]:
        """A parallel task's workers, and the devices of each, on a cluster of this size."""
        assert isinstance(request.task, ParallelTask)
        if self.hardware.on_gpu:
            # Gradients cross a network slowly, so other nodes are used only where each has a single GPU.
            return request.task.workers(per_node if per_node > 1 else devices), 1
        workers = request.task.workers(0)
        return workers, max(1, min(self._threads, per_node) // workers)

    def _free(self) -> Counter[str]:
        placements = (each.placement for each in self._reservations)
        return Counter(self.nodes) - Counter(node for each in placements for node in each.nodes * each.threads)
