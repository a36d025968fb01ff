"""Data-parallel units on Ray Train."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any
from uuid import uuid4

from ray import train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from raybench.engine.backlog import Backlog
from raybench.engine.messages import Outcome, Setup
from raybench.unit import ParallelUnit, Worker


def run_parallel(unit: ParallelUnit, backlog: Backlog, setup: Setup, folder: Path) -> None:
    workers = unit.workers(setup.gpus)
    threads = max(1, setup.generator_threads // workers)
    with backlog.reserving(workers * threads):
        while not backlog.settle(_attempt(unit, workers, threads, setup, folder)):
            pass  # the next attempt continues from the unit's checkpoint


def _attempt(unit: ParallelUnit, workers: int, threads: int, setup: Setup, folder: Path) -> Outcome:
    name = uuid4().hex  # Train would resume a name that it knows
    resources = {"CPU": 0, "GPU": 1} if setup.gpus else {"CPU": threads}
    trainer = DataParallelTrainer(
        _work,
        train_loop_config={"unit": unit, "setup": setup, "threads": threads, "meeting": folder / f"{name}.group"},
        scaling_config=train.ScalingConfig(num_workers=workers, use_gpu=setup.gpus > 0, resources_per_worker=resources),
        run_config=train.RunConfig(name=name, storage_path=str(folder)),
    )
    start = time.perf_counter()
    try:
        trainer.fit()
    except train.TrainingFailedError as error:
        return Outcome.of(unit.key, next(iter(getattr(error, "worker_failures", {}).values()), error))
    return Outcome(unit.key, time.perf_counter() - start)


def _work(config: dict[str, Any]) -> None:
    import torch

    from raybench.device import Device

    torch.set_num_threads(config["threads"])
    setup, context = config["setup"], train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    if size > 1:  # they meet in a file: TorchTrainer's TCP store would listen on every interface
        backend = "nccl" if setup.gpus else "gloo"
        torch.distributed.init_process_group(backend, config["meeting"].as_uri(), rank=rank, world_size=size)
    config["unit"].run(Worker(setup.store, Device.pick(setup.gpu), rank, size))
    if size > 1:
        torch.distributed.destroy_process_group()
