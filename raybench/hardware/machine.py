"""What a machine, or a cluster of them, offers."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import warnings
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from raybench.errors import InputError, first_line
from raybench.hardware import cgroups

LIBRARIES = ("torch", "timm", "ray", "albumentations", "numpy", "scipy", "pillow")
DEVICE_FILES = Path("/dev")


@dataclass(frozen=True)
class Hardware:
    devices: int
    """GPUs if there are any, else cores: on all nodes, with those that an autoscaler may add."""
    per_node: int
    """The most devices on one node."""
    gpu_memory: int | None
    """The bytes of the smallest GPU. None without GPUs, and 0 for logical ones, which tests declare to Ray."""
    cores: int
    """Those of a node that has the devices."""
    memory: int
    """The free bytes of such a node."""
    exclusive: bool = False
    """Whether the GPUs' compute mode admits only one process each."""

    @property
    def on_gpu(self) -> bool:
        return self.gpu_memory is not None

    def __str__(self) -> str:
        device = "GPU" if self.on_gpu else "core"
        return f"1 {device}" if self.devices == 1 else f"{self.devices} {device}s"


def this_machine() -> Hardware:
    import torch

    check_gpus()
    gpus = [torch.cuda.get_device_properties(n).total_memory for n in range(torch.cuda.device_count())]
    devices = len(gpus) or cores()
    memory = min([psutil.virtual_memory().available, *cgroups.free_memory()])
    return Hardware(devices, devices, min(gpus, default=None), cores(), memory, bool(gpus) and _exclusive())


def check_gpus(required: bool = False) -> None:
    """Raise `InputError` if this process has a GPU that PyTorch cannot use, or has none where one is `required`.

    It creates no CUDA context, which would take memory, and all of a GPU in exclusive mode.
    """
    import torch

    if problem := _gpu_problem(required):
        raise InputError(
            f"PyTorch {torch.__version__} cannot use the GPU: {problem}. Install a driver and a build of PyTorch that "
            "suit the card (https://pytorch.org/get-started), or set CUDA_VISIBLE_DEVICES= to use the CPU"
        )


def _gpu_problem(required: bool) -> str | None:
    import torch

    with warnings.catch_warnings(record=True, action="always") as caught:  # PyTorch gives its reasons as warnings
        count = torch.cuda.device_count()
        if not torch.cuda.is_available():
            if not (required or count or _has_card()):
                return None
            if not torch.backends.cuda.is_built():
                return "it was built without CUDA"
            reason = first_line(Warning(caught[-1].message)) if caught else "the driver offers no device"
            return f"it needs a driver for CUDA {torch.version.cuda} ({reason})"
        builds = torch.cuda.get_arch_list() if torch.version.cuda else []
        for card in map(torch.cuda.get_device_properties, range(count)):
            if builds and not any(_runs_on(build, card.major, card.minor) for build in builds):
                return f"it has kernels for {', '.join(builds)}, and the {card.name} is sm_{card.major}{card.minor}"
    return None


def _has_card() -> bool:
    """Whether the kernel offers this process an NVIDIA card that the user has not hidden."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(os.access(file, os.W_OK) for file in DEVICE_FILES.glob("nvidia[0-9]*"))


def _runs_on(build: str, major: int, minor: int) -> bool:
    """Machine code (`sm_86`) runs on later cards of its major version, and PTX (`compute_90`) on all later ones."""
    built = divmod(int(re.sub(r"\D", "", build)), 10)
    return built <= (major, minor) and (build.startswith("compute") or built[0] == major)


def _exclusive() -> bool:
    if not shutil.which("nvidia-smi"):
        return False
    query = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
    return "Exclusive" in subprocess.run(query, capture_output=True, text=True).stdout


def cores() -> int:
    """The physical cores that this process may use. A second thread on a core adds little to a convolution."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count()
    return max(1, int(min(allowed, psutil.cpu_count(logical=False) or allowed, *cgroups.cpu_quotas())))


def versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def version_differences(others: dict[str, str]) -> str:
    """Such as "torch 2.14.1, not 2.15.0", with this machine's version last. Builds such as `+cpu` count as equal."""
    pairs = {name: (others[name].partition("+")[0], own.partition("+")[0]) for name, own in versions().items()}
    return "; ".join(f"{name} {other}, not {own}" for name, (other, own) in pairs.items() if other != own)


def environment() -> dict[str, Any]:
    """This machine's part of a result's provenance."""
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GiB"
    return {
        "versions": {"python": platform.python_version()} | versions(),
        "hardware": {"system": platform.platform(), "cores": cores(), "memory": memory},
    }
