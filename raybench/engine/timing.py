"""Timing the first steps of a task, to tell how long all of it would take."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass, field

from raybench.hardware.machine import cores
from raybench.storage.store import SCRATCH
from raybench.storage.task import ParallelTask, Task, TaskContext

WARM_UP = 2
"""Steps that are not timed."""
STEPS, SHORTEST, LONGEST = 16, 2, 8
"""It times whole rounds of so many steps, as a GAN's differ, for between so many seconds."""


class _Enough(Exception):
    pass


@dataclass
class _Stopwatch(TaskContext):
    """Stops a task when enough of it has been seen."""

    laps: list[tuple[float, float]] = field(default_factory=list)

    def report(self, task: Task, done: float) -> None:
        self.laps.append((time.perf_counter(), done))
        if (timed := len(self.laps) - 1 - WARM_UP) > 0:
            seconds = self.laps[-1][0] - self.laps[WARM_UP][0]
            if seconds > LONGEST or (seconds > SHORTEST and timed % STEPS == 0):
                raise _Enough


class _Start(TaskContext):
    """Stops a task at its first step."""

    def report(self, task: Task, done: float) -> None:
        raise _Enough


@dataclass(frozen=True)
class Timing(Task):
    """It finds the `seconds` of a task's steps, those of its `setup`, and how long measuring them `took`."""

    stage = f"{SCRATCH}/timing"
    task: Task
    occasion: str
    """Makes it a new measurement."""

    def run(self, worker: TaskContext) -> None:
        import torch

        threads = torch.get_num_threads()
        if isinstance(self.task, ParallelTask):
            torch.set_num_threads(max(1, cores() // 2))
        try:
            with suppress(_Enough):  # which loads the libraries, as a sweep's processes do once
                self.task.run(_Start(worker.store, worker.device))
            watch, start = _Stopwatch(worker.store, worker.device), time.perf_counter()
            with suppress(_Enough):
                self.task.run(watch)
        finally:
            torch.set_num_threads(threads)
        took = time.perf_counter() - start
        facts = {"setup": 0.0, "seconds": took, "took": took}
        if len(watch.laps) > WARM_UP + 1:
            (first, begun), (last, done) = watch.laps[WARM_UP], watch.laps[-1]
            facts |= {"setup": watch.laps[0][0] - start, "seconds": (last - first) / (done - begun)}
        worker.store.write(self.key, facts)
