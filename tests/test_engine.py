"""The engine on real Ray, with tasks that stand in for training where that is not the point."""

import os
import time
from concurrent.futures import as_completed
from dataclasses import dataclass
from itertools import count, islice

import pytest
import torch
from studies import noise_pack

from raybench.config.settings import Gpu
from raybench.engine.client import Engine
from raybench.engine.messages import EngineSetup, Outcome
from raybench.engine.preflight import trials_per_node
from raybench.engine.task_queue import ATTEMPTS, TaskQueue
from raybench.errors import DivergedError
from raybench.hardware.machine import Hardware
from raybench.sources.snapshots import GeneratorTraining
from raybench.sources.stylegan import StyleGAN
from raybench.storage.store import Store
from raybench.storage.task import Task


@dataclass(frozen=True)
class Errand(Task):
    stage = "errand"
    name: str

    def run(self, worker):
        attempt = (worker.store.record(self.key) or {"attempt": 0})["attempt"] + 1
        worker.store.keep_record(self.key, {"attempt": attempt})
        if self.name == "dies once" and attempt == 1:
            os._exit(1)
        if self.name in ("fails", "diverges"):
            raise {"fails": ValueError, "diverges": DivergedError}[self.name]("no good")
        time.sleep(0.05)
        worker.store.write(self.key, {"process": os.getpid()})


@dataclass(frozen=True)
class EveryRank(GeneratorTraining):
    """Stores each worker's whole state, before and after training."""

    def run(self, worker):
        trainer = self._trainer(worker)
        worker.store.write(f"before/{worker.rank}", {}, weights=trainer.state())
        while trainer.steps < self.snapshots[-1].steps:
            trainer.step()
        worker.store.write(f"after/{worker.rank}", trainer.facts(), weights=trainer.state())


@pytest.fixture(scope="module")
def ray(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    store = Store(str(folder / "store"))
    with Engine(lambda: EngineSetup(store, Hardware(2, 2, None, 2, 2**34), 2, Gpu()), folder / "ray.log") as engine:
        yield engine, store


def test_trials_reuse_their_processes(ray):
    engine, store = ray
    tasks = [Errand(str(n)) for n in range(20)]
    assert [future.result(120).error for future in [*map(engine.submit, tasks)]] == [None] * 20
    assert len({task.result(store)["process"] for task in tasks}) <= 3


def test_a_second_process_comes_up_however_short_the_trials(ray):
    engine, store = ray
    tasks, deadline = map(Errand, map("short {}".format, count())), time.monotonic() + 200
    pending, processes = {engine.submit(task): task for task in islice(tasks, 20)}, set()
    while pending:  # tasks must keep waiting, or the first process would rightly take them all
        future = next(as_completed(pending, 120))
        assert future.result().error is None
        processes.add(pending.pop(future).result(store)["process"])
        if len(processes) < 2 and time.monotonic() < deadline:
            task = next(tasks)
            pending[engine.submit(task)] = task
    assert len(processes) == 2


@pytest.mark.parametrize(
    ("name", "attempts", "error"), [("dies once", 2, None), ("fails", ATTEMPTS, "no good"), ("diverges", 1, "no good")]
)
def test_what_is_tried_again(ray, name, attempts, error):
    engine, store = ray
    assert engine.submit(Errand(name)).result(120).error == error
    assert store.record(Errand(name).key) == {"attempt": attempts}


def test_two_train_workers_hold_identical_weights(ray):
    """Twenty steps include R1, which comes every 16, and path length, which comes every 4."""
    engine, store = ray
    gan = StyleGAN(kimg=0.16, batch_size=8, width=128, max_width=8, latent=8, workers=2, snapshots=1).fitted(16)
    task = EveryRank(GeneratorTraining.plan(gan, noise_pack(store), (0, 1)).snapshots)
    assert task.snapshots[-1].steps == 20
    assert engine.submit(task).result(200).error is None
    start, first, second = (store.weights(key) for key in ("before/0", "after/0", "after/1"))
    assert [name for name in first if not torch.equal(first[name], second[name])] == []
    assert sum(not torch.equal(first[name], start[name]) for name in start) > len(start) / 2


def test_running_out_of_gpu_memory_is_retried_with_fewer_trials():
    replies = []
    queue = TaskQueue(EngineSetup(Store("unused"), Hardware(1, 1, 2**33, 16, 2**36), 4, Gpu()), replies.append)
    for n in range(6):
        queue.add(Errand(str(n)))

    def round_of_failures():
        tasks = list(iter(lambda: queue.take(str(queue.running)), None))
        for ticket, task in enumerate(tasks):
            queue.finish(str(ticket), Outcome.of(task.key, torch.OutOfMemoryError("CUDA out of memory")))
        return len(tasks)

    assert [round_of_failures() for _ in range(3)] == [4, 2, 1]
    assert not any(isinstance(reply, Outcome) for reply in replies)
    while round_of_failures():
        pass
    assert [reply.error for reply in replies if isinstance(reply, Outcome)] == ["CUDA out of memory"] * 6


@pytest.mark.parametrize(
    ("gpus", "gpu_gib", "free_gib", "share", "trials"),
    [(1, 8, 16, True, 3), (2, 80, 128, True, 16), (2, 80, 128, False, 2), (1, 2, 16, True, 1), (0, None, 8, False, 3)],
)
def test_as_many_trials_run_at_once_as_memory_holds(gpus, gpu_gib, free_gib, share, trials):
    hardware = Hardware(gpus or 16, gpus or 16, gpu_gib and gpu_gib * 2**30, 16, free_gib * 2**30)
    assert trials_per_node(hardware, 2 * 2**30, share) == trials
