"""Data-parallel tasks on Ray Train. A group of workers takes long to start, so it runs one task after another."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn
from uuid import uuid4

import ray
from ray import train

from raybench.engine.mailbox import Mailbox
from raybench.engine.messages import EngineSetup, Outcome
from raybench.engine.task_queue import DIED, IDLE_SECONDS, Reservation, TaskQueue
from raybench.engine.worker import PickledTask, execute

GPU_SLIVER = 0.001
"""What trials leave of a shared GPU, so that Ray can place a parallel task's worker beside their processes."""
NODE_LABEL = "ray.io/node-id"

Spawn = Callable[[Callable[[], object]], None]


def serve_parallel(queue: TaskQueue, setup: EngineSetup, folder: Path, local: bool, spawn: Spawn) -> NoReturn:
    idle: dict[_WorkerGroup, float] = {}

    def run(reservation: Reservation, group: _WorkerGroup) -> None:
        outcome = group.run(reservation, queue)
        with queue.changed:
            if outcome and not outcome.error:
                idle[group] = time.monotonic()
            queue.release(reservation, outcome)

    with queue.changed:
        while True:
            while queue.admitted:
                reservation = queue.admitted.popleft()
                group = next((group for group in idle if group.placement == reservation.placement), None)
                if group:
                    del idle[group]
                else:
                    group = _WorkerGroup(reservation, setup)
                    spawn(partial(group.fit, folder, local))
                spawn(partial(run, reservation, group))
            for group, since in list(idle.items()):
                if not queue.overlap or time.monotonic() - since > IDLE_SECONDS:
                    del idle[group]
                    group.send(None)
            queue.changed.wait(IDLE_SECONDS / 10)


@dataclass(frozen=True)
class _Ended:
    """A group's last message."""

    error: train.TrainingFailedError | None


class _WorkerGroup:
    def __init__(self, reservation: Reservation, setup: EngineSetup) -> None:
        self.placement = reservation.placement
        # Train would resume a run whose name it knows.
        self._name = re.sub(r"\W+", "-", reservation.request.name, flags=re.ASCII)[:60] + f"-{uuid4().hex[:8]}"
        self._setup = setup
        self._size = len(self.placement.nodes)
        self._mailbox = _mailbox()
        self._started = False

    def fit(self, folder: Path, local: bool) -> None:
        """Start the workers, and wait until they have been closed or one has failed."""
        from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

        hardware, placement = self._setup.hardware, self.placement
        backend = "nccl" if hardware.gpu_memory else "gloo"
        trainer: Any = DataParallelTrainer
        if self._size > 1 and not local:  # locally they meet in a file, as this one listens on every interface
            from ray.train.torch import TorchConfig, TorchTrainer

            trainer = partial(TorchTrainer, torch_config=TorchConfig(backend=backend))
        rendezvous = (folder / f"{self._name}.group").as_uri() if local and self._size > 1 else None
        gpus = GPU_SLIVER if placement.beside_idle_trials else 1
        failure = None
        try:
            trainer(
                partial(_work, self._mailbox, self._name, placement.threads, backend, rendezvous),
                scaling_config=train.ScalingConfig(
                    num_workers=self._size,
                    use_gpu=hardware.on_gpu,
                    resources_per_worker={"CPU": 0, "GPU": gpus} if hardware.on_gpu else {"CPU": placement.threads},
                    label_selector=[{NODE_LABEL: node} for node in placement.nodes],  # type: ignore[call-arg]
                ),
                run_config=train.RunConfig(
                    name=self._name,
                    storage_path=str(folder),
                    failure_config=train.FailureConfig(controller_failure_limit=0),  # type: ignore[call-arg]
                ),
            ).fit()
        except train.TrainingFailedError as error:
            failure = error
        self._mailbox.put.remote(self._name, _Ended(failure))

    def run(self, reservation: Reservation, queue: TaskQueue) -> Outcome | None:
        """None if the devices were not to be had. After that, or an error, the group has ended."""
        task = reservation.request.task
        if not self._started and isinstance(first := self._receive(), _Ended):
            cause = getattr(first.error, "controller_failure", None)
            return None if "Timeout" in type(cause).__name__ else Outcome(task.key, error=DIED)
        self._started = True
        queue.start(reservation)
        if self.placement.beside_idle_trials and self._setup.hardware.on_gpu:
            with queue.changed:
                queue.changed.wait_for(lambda: not queue.running)  # whose memory this task may need
        self.send(PickledTask.of(task, self._setup))
        outcomes: list[Outcome] = []
        while not isinstance(message := self._receive(), _Ended):
            outcomes.append(message)
            if len(outcomes) == self._size and not any(outcome.error for outcome in outcomes):
                return max(outcomes, key=lambda outcome: len(outcome.scores))
        # When one worker dies, the others fail too, with errors that are not their own.
        failures = getattr(message.error, "worker_failures", {}).values()
        died = any(type(failure).__name__ == "WorkerHealthCheckFailedError" for failure in failures)
        return next((each for each in outcomes if each.error and not died), Outcome(task.key, error=DIED))

    def send(self, task: PickledTask | None) -> None:
        """Give every worker a task, or with None close the group."""
        for rank in range(self._size):
            self._mailbox.put.remote(f"{self._name}/{rank}", task)

    def _receive(self) -> Any:
        return ray.get(self._mailbox.get.remote(self._name))


@cache
def _mailbox() -> Any:
    here = {NODE_LABEL: ray.get_runtime_context().get_node_id()}
    return ray.remote(Mailbox).options(num_cpus=0, label_selector=here).remote()


def _work(mailbox: Any, name: str, threads: int, backend: str, rendezvous: str | None) -> None:
    context = train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()

    @cache
    def join() -> None:
        import torch

        torch.set_num_threads(threads)
        if rendezvous:
            torch.distributed.init_process_group(backend, rendezvous, rank=rank, world_size=size)

    if rank == 0:
        ray.get(mailbox.put.remote(name, "started"))
    while task := ray.get(mailbox.get.remote(f"{name}/{rank}")):
        outcome = execute(task, rank, size, join)
        ray.get(mailbox.put.remote(name, outcome))
        if outcome.error:  # Train then ends the other workers, which may be waiting for this one
            raise RuntimeError(outcome.error)
