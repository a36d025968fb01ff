"""The engine's own cost, with tasks that only sleep, on a Ray that believes it has 16 GPUs."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.measure import Row
from raybench.config.settings import Gpu
from raybench.engine.client import Engine
from raybench.engine.messages import EngineSetup
from raybench.hardware.machine import Hardware, cores
from raybench.storage.store import Store
from raybench.storage.task import Task, TaskContext

GPUS = 16


@dataclass(frozen=True)
class Sleep(Task[dict]):
    stage = "sleep"
    number: int
    seconds: float

    def inputs(self) -> dict:
        return {"number": self.number, "seconds": self.seconds}

    def run(self, worker: TaskContext) -> None:
        start = time.time()
        time.sleep(self.seconds)
        worker.store.write(self.key, {"start": start, "end": time.time()})


def scheduling(folder: Path) -> Iterator[Row]:
    store = Store(str(folder / "store"))
    setup = EngineSetup(store, Hardware(GPUS, GPUS, 0, cores(), 0), GPUS, Gpu())
    imaginary = patch.dict(os.environ, CUDA_VISIBLE_DEVICES=",".join(map(str, range(GPUS))))
    with imaginary, Engine(lambda: setup, folder / "ray.log") as engine:
        # Uneven lengths, as in a study, and enough of them to outlast the start of 16 processes.
        tasks = [Sleep(n, length) for n, length in enumerate(np.random.default_rng(0).uniform(5, 15, 12 * GPUS))]
        waiting = [engine.submit(task) for task in tasks]
        quick = [engine.submit(Sleep(n, 0)) for n in range(2000)]
        (server,) = psutil.Process().children()
        marks = []

        def mark(_: object) -> None:
            marks.append((time.perf_counter(), server.memory_info().rss / 1e6))

        for future in [quick[0], *quick[499::500]]:
            future.add_done_callback(mark)
        assert not any(future.result().error for future in [*waiting, *quick])

    starts, ends = np.array([list((task.result(store) or {}).values()) for task in tasks]).T
    moments = np.linspace(starts.min(), starts.max(), 5000)[:, None]
    busy = ((starts <= moments) & (moments < ends)).sum(axis=1)
    yield Row("GPUs busy, from when all 16 have a process until no unit waits", "GPUs", busy[busy.argmax() :].mean())
    for quarter in (0, 3):
        (start, _), (end, memory) = marks[quarter : quarter + 2]
        yield Row(f"Time per unit, units {500 * quarter + 1:,} to {500 * quarter + 500:,}", "ms", (end - start) * 2)
        yield Row("  memory of Ray's driver by then", "MB", memory)
