"""Data-parallel tasks on Ray Train."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any
from uuid import uuid4

from ray import train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from raybench.engine.messages import EngineSetup, Outcome
from raybench.engine.task_queue import DIED, TaskQueue
from raybench.storage.task import ParallelTask, TaskContext


def run_parallel(task: ParallelTask, queue: TaskQueue, setup: EngineSetup, folder: Path, local: bool) -> None:
    """Each attempt continues from the task's checkpoint, on the devices that there are by then."""
    hardware = setup.hardware
    while True:
        # Gradients cross a network slowly, so other nodes are used only where each has a single GPU.
        gpus = min(queue.devices, hardware.per_node) if hardware.per_node > 1 else queue.devices
        workers = task.workers(gpus if hardware.on_gpu else 0)
        threads = max(1, setup.generator_threads // workers)
        with queue.reserving(task, workers * threads):
            if queue.settle(_attempt(task, workers, threads, setup, folder, local)):
                return


def _attempt(task: ParallelTask, workers: int, threads: int, setup: EngineSetup, folder: Path, local: bool) -> Outcome:
    name, on_gpu = uuid4().hex, setup.hardware.on_gpu  # Train would resume a name that it knows
    trainer: Any = DataParallelTrainer
    meeting = folder / f"{name}.group" if local and workers > 1 else None
    if workers > 1 and not local:  # locally they meet in a file, as this one listens on every interface
        from ray.train.torch import TorchTrainer

        trainer = TorchTrainer
    resources = {"CPU": 0, "GPU": 1} if on_gpu else {"CPU": threads}
    start = time.perf_counter()
    try:
        trainer(
            _work,
            train_loop_config={"task": task, "setup": setup, "threads": threads, "meeting": meeting},
            scaling_config=train.ScalingConfig(num_workers=workers, use_gpu=on_gpu, resources_per_worker=resources),
            run_config=train.RunConfig(name=name, storage_path=str(folder)),
        ).fit()
    except train.TrainingFailedError as error:
        causes = [Outcome.of(task.key, cause) for cause in getattr(error, "worker_failures", {}).values()]
        own = [cause for cause in causes if cause.kind != "WorkerHealthCheckFailedError"]
        return own[0] if own and own == causes else Outcome(task.key, error=DIED)
    return Outcome(task.key, time.perf_counter() - start)


def _work(config: dict[str, Any]) -> None:
    import torch

    from raybench.hardware.device import Device

    torch.set_num_threads(config["threads"])
    setup, context, meeting = config["setup"], train.get_context(), config["meeting"]
    rank, size = context.get_world_rank(), context.get_world_size()
    if meeting:
        backend = "nccl" if setup.hardware.on_gpu else "gloo"
        torch.distributed.init_process_group(backend, meeting.as_uri(), rank=rank, world_size=size)
    config["task"].run(TaskContext(setup.store, Device.pick(setup.gpu), rank, size))
    if meeting:
        torch.distributed.destroy_process_group()
