"""Timing the first steps of a task, to tell how long all of it would take."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass, field

from raybench.hardware.machine import cores
from raybench.storage.store import SCRATCH, Json, ReadOnlyStore
from raybench.storage.task import ParallelTask, Task, TaskContext

WARM_UP = 2
"""Steps that are not timed."""
STEPS, SHORTEST, LONGEST = 16, 2, 8
"""It times whole rounds of so many steps, as a GAN's differ, for between so many seconds."""


@dataclass(frozen=True)
class Pace:
    setup: float
    """The seconds before the first step."""
    per_image: float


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


class _FirstStep(TaskContext):
    """Stops a task at its first step."""

    def report(self, task: Task, done: float) -> None:
        raise _Enough


@dataclass(frozen=True)
class Timing(Task[Pace]):
    """The timed task stores nothing, even if it gets to its end."""

    stage = f"{SCRATCH}/timing"
    priority = 2
    task: Task

    def inputs(self) -> Json:
        return {"task": self.task}

    def run(self, context: TaskContext) -> None:
        import torch

        store, threads = ReadOnlyStore(context.store), torch.get_num_threads()
        if isinstance(self.task, ParallelTask):
            torch.set_num_threads(max(1, cores() // 2))
        try:
            with suppress(_Enough):  # which loads the libraries, as a sweep's processes do once
                self.task.run(_FirstStep(store, context.device))
            watch, start = _Stopwatch(store, context.device), time.perf_counter()
            with suppress(_Enough):
                self.task.run(watch)
        finally:
            torch.set_num_threads(threads)
        setup, seconds = 0.0, time.perf_counter() - start
        if len(watch.laps) > WARM_UP + 1:
            (first, begun), (last, done) = watch.laps[WARM_UP], watch.laps[-1]
            setup, seconds = watch.laps[0][0] - start, (last - first) / (done - begun)
        self.save(context, Pace(setup, seconds / max(1, self.task.cost().images)))
