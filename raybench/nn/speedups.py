"""Checking each GPU speed-up against the plain training step, on the card and the network that will use it.

A check runs in a process of its own, as a failed capture can leave CUDA unusable for the rest of a process.
"""

from __future__ import annotations

import fcntl
import gc
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from raybench.config import plugins
from raybench.errors import first_line
from raybench.hardware.device import Device, Replay, SpeedUp
from raybench.storage.pack import Images
from raybench.storage.store import Store, digest

TOLERANCES: dict[SpeedUp, tuple[float, float]] = {"half": (0.2, 0.5), "graphs": (0.05, 0.05)}
"""The relative differences allowed in the losses and in the state. A graph runs the very same kernels, while sound
bfloat16 changes MobileNetV3's by 0.07 and 0.27."""
IMAGES = 256
LR_FACTOR = 0.01
"""Checks train at this fraction of the learning rate, so that rounding errors do not grow from step to step."""
HALF_STEPS = 5
"""Precision shows at once, and plain steps are slow."""
SECONDS = 25
"""For each speed-up, after its process has imported PyTorch."""
START_SECONDS = 120
UNDECIDED = "it could not be checked, as the plain step"


class Stepper(Protocol):
    """A network in training, whose weights depend only on PyTorch's seed."""

    def step(self) -> None: ...

    def statistics(self) -> dict[str, float]:
        """Its latest losses and the like."""

    def state(self) -> dict[str, Tensor]:
        """The weights and the optimiser's moments."""


@dataclass(frozen=True)
class Check:
    """A short training, to be run with and without a speed-up. It must be picklable."""

    title: str
    """The network's name in messages."""
    identity: object
    """All that decides which kernels a step launches. A check's outcome is stored under its digest."""
    build: Callable[[Device], Stepper]
    steps: int
    """Enough for every graph to run twice: once as it is, then captured and replayed."""


def few(images: Images) -> Images:
    """Evenly spaced, and few enough to be sent to a check's process."""
    indices = np.linspace(0, len(images.labels) - 1, IMAGES).astype(int)
    return Images(images.pixels[indices], images.labels[indices])


def checked(device: Device, check: Check, store: Store, say: Callable[[str], None]) -> Device:
    """`device` with those of its automatic speed-ups on that pass `check`. Each failure is told to `say`."""
    for speed_up in device.automatic:
        if failure := _stored_failure(device, speed_up, check, store):
            say(f"gpu.{speed_up} is switched off for {check.title} on {device.card}: {failure}.")
        else:
            device = device.using(speed_up)
    return replace(device, automatic=())


def _stored_failure(device: Device, speed_up: SpeedUp, check: Check, store: Store) -> str | None:
    libraries = [version("raybench"), version("timm"), torch.__version__, torch.backends.cudnn.version()]
    key = digest([libraries, device.name, device.graphs, speed_up, check.identity])
    name = f"speedups/{key}"
    if (record := store.record(name)) is None:
        with Path(tempfile.gettempdir(), f"raybench-{os.getuid()}-{key}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # of a node's trials, one checks and the others wait for its record
            if (record := store.record(name)) is None:
                record = {"failure": _failure_in_subprocess(device, speed_up, check)}
                if not str(record["failure"]).startswith(UNDECIDED):  # the card may just have been full
                    store.keep_record(name, record)
    failure: str | None = record["failure"]
    return failure


def _failure_in_subprocess(device: Device, speed_up: SpeedUp, check: Check) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        outcome = Path(folder, "outcome")
        try:
            code = subprocess.run(
                [sys.executable, "-m", __name__, outcome],
                input=pickle.dumps((plugins.loaded(), device, speed_up, check, SECONDS)),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                timeout=START_SECONDS + SECONDS,
                capture_output=True,
            ).returncode
        except subprocess.TimeoutExpired:
            code = -signal.SIGALRM
        if outcome.exists():
            return outcome.read_text() or None
    if code == -signal.SIGALRM:
        return f"its check took over {SECONDS} seconds"
    return f"its check crashed with exit code {code}"


def failure(device: Device, speed_up: SpeedUp, check: Check) -> str | None:
    """Why `speed_up` cannot be used on `device`, or None if it can. This runs the check in the calling process."""
    if speed_up == "half":
        check = replace(check, steps=min(check.steps, HALF_STEPS))
    try:
        plain_statistics, plain_changes = _measure(check, device)
    except Exception as error:
        return f"{UNDECIDED} {_failed(error)}"
    try:
        statistics, changes = _measure(check, device.using(speed_up))
    except Exception as error:
        return f"it {_failed(error)}"
    if not np.isfinite([*statistics, *changes]).all():
        return "it gave results that are not numbers"
    # Quantiles, as values that should be zero hold only rounding errors: a bias before a batch norm has no gradient.
    differences = _difference(statistics, plain_statistics, 0.5), _difference(changes, plain_changes, 0.8)
    if np.less_equal(differences, TOLERANCES[speed_up]).all():
        return None
    return f"its results are {max(differences):.0%} off the plain step's"


def _measure(check: Check, device: Device) -> tuple[np.ndarray, np.ndarray]:
    """The statistics after each step, and the distance that each tensor of the state has moved."""
    if device.torch.type == "cuda":
        gc.collect()  # the stepper before this one holds its memory in reference cycles
    torch.manual_seed(0)
    stepper = check.build(device)
    before = _copied(stepper.state())
    statistics: list[float] = []
    for _ in range(check.steps):
        stepper.step()
        statistics.extend(stepper.statistics().values())
    after = _copied(stepper.state())
    return np.array(statistics), np.array([(after[name] - before.get(name, 0)).norm().item() for name in after])


def _copied(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Without counters, which are right whatever a step computes."""
    return {name: tensor.detach().to("cpu", torch.float32, copy=True) for name, tensor in state.items() if tensor.ndim}


def _difference(values: np.ndarray, plain: np.ndarray, quantile: float) -> float:
    scale = np.maximum(abs(values), abs(plain))
    nonzero = scale != 0
    return float(np.quantile(abs(values - plain)[nonzero] / scale[nonzero], quantile)) if nonzero.any() else 0


def _failed(error: Exception) -> str:
    return "ran out of memory" if isinstance(error, torch.OutOfMemoryError) else f"failed ({first_line(error)})"


def _main() -> None:
    _, device, speed_up, check, seconds = pickle.load(sys.stdin.buffer)
    if device.torch.type == "cuda":
        torch.cuda.set_device(device.torch)
    torch.backends.cudnn.deterministic = True
    Replay.WARM_UP = 1  # or a GAN's rarest phase would take too long to reach its capture
    signal.alarm(seconds)  # which ends the process, even inside a kernel launch that hangs
    Path(sys.argv[1]).write_text(failure(device, speed_up, check) or "")


if __name__ == "__main__":
    _main()
