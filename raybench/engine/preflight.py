"""Checking work against the hardware, and how many of its trials fit there at once."""

from __future__ import annotations

from collections.abc import Callable

from raybench.engine.messages import EngineSetup
from raybench.engine.workflow import Workflow
from raybench.hardware.machine import Hardware, environment
from raybench.storage.store import Store

PROCESS = 2**30
"""The bytes that PyTorch needs before any tensor: its libraries on a CPU, a CUDA context on a GPU."""
USABLE = 0.85
MAX_TRIALS_PER_GPU = 8


def preflight(work: Workflow[object], store: Store, survey: Callable[[], Hardware]) -> EngineSetup:
    """Make sure that `work` can run on the hardware that `survey` finds, and say how many trials fit at once."""
    import torch

    hardware = survey()
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
        trial = PROCESS + work.check(hardware)
    store.keep_record("environment", environment())
    trials = trials_per_node(hardware, trial, work.gpu.share)
    return EngineSetup(store, hardware, trials, work.gpu, tuple(work.weights), work.plugins)


def trials_per_node(hardware: Hardware, trial: int, share: bool | None) -> int:
    """How many trials that each need `trial` bytes run at once on a node."""
    if hardware.gpu_memory is None:
        return max(1, min(hardware.per_node, int(USABLE * hardware.memory / trial)))
    processes = min(hardware.cores, int(USABLE * hardware.memory / (2 * PROCESS)))
    each = min(processes // hardware.per_node, int(USABLE * hardware.gpu_memory / trial), MAX_TRIALS_PER_GPU)
    shared = not hardware.exclusive if share is None else share
    return hardware.per_node * (max(1, each) if shared else 1)
