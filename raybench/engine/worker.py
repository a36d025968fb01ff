"""Running a task in one of Ray's worker processes, which goes on to the next task afterwards."""

from __future__ import annotations

import gc
import pickle
import socket
import time
import traceback
from collections.abc import Callable
from functools import cache

from raybench.engine.messages import UNUSABLE_NODE, EngineSetup, Outcome
from raybench.errors import InputError
from raybench.hardware.machine import Hardware, check_gpus
from raybench.storage.task import Task, TaskContext


class PickledTask(str):
    """A task that Tune may copy and print at no cost: as a string, it is the task's key."""

    content: bytes

    @staticmethod
    def of(task: Task, setup: EngineSetup) -> PickledTask:
        pickled = PickledTask(task.key)
        pickled.content = pickle.dumps((setup, task))  # unpickling the setup loads the plug-ins that the task needs
        return pickled


def execute(pickled: PickledTask, rank: int = 0, size: int = 1, join: Callable[[], None] | None = None) -> Outcome:
    """Never raises, so that the process outlives a task's error. `join` is called once the node has been checked."""
    key = str(pickled)
    try:
        setup, task = pickle.loads(pickled.content)
        if problem := _node_problem(setup.hardware):
            return Outcome(key, error=f"{socket.gethostname()}: {problem}", kind=UNUSABLE_NODE)
    except Exception as error:
        traceback.print_exc()
        return Outcome.of(key, error)
    try:
        from raybench.hardware.device import Device

        if join:
            join()
        start = time.perf_counter()
        if size > 1 or task.result(setup.store) is None:  # a process can die between storing and saying so
            cores = max(1, setup.hardware.cores // setup.trials_per_node)
            task.run(TaskContext(setup.store, Device.pick(setup.gpu), rank, size, cores))
        outcome = Outcome(key, time.perf_counter() - start, scores=task.scores(setup.store) if rank == 0 else [])
    except Exception as error:
        traceback.print_exc()
        outcome = Outcome.of(key, error)
    _release_memory(shared=setup.trials_per_device > 1)
    return outcome


@cache
def _node_problem(hardware: Hardware) -> str | None:
    try:
        check_gpus(required=bool(hardware.gpu_memory))
    except (InputError, ImportError) as error:
        return str(error)
    return None


def _release_memory(shared: bool) -> None:
    """A finished task's tensors sit in reference cycles, and the next task needs their room."""
    import torch

    gc.collect()
    gc.freeze()  # or each collection would walk through all of PyTorch
    if shared:  # else only this process needs the memory, and would have to allocate it again
        torch.cuda.empty_cache()
