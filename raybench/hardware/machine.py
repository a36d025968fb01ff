"""What a machine, or a cluster of them, offers."""

from __future__ import annotations

import os
import platform
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import psutil

LIBRARIES = ("torch", "timm", "ray", "albumentations", "numpy", "scipy", "pillow")


@dataclass(frozen=True)
class Hardware:
    devices: int
    """GPUs if there are any, else cores: on all nodes, with those that an autoscaler may add."""
    per_node: int
    """The most devices on one node."""
    gpu_memory: int | None
    """The bytes of the smallest GPU: None without GPUs, and 0 if they were not measured."""
    cores: int
    """Those of a node that has the devices."""
    memory: int
    """The free bytes of such a node."""

    @property
    def on_gpu(self) -> bool:
        return self.gpu_memory is not None

    def __str__(self) -> str:
        return f"{self.devices} {'GPU' if self.on_gpu else 'core'}{'s' * (self.devices > 1)}"


def this_machine() -> Hardware:
    import torch

    gpus = [torch.cuda.get_device_properties(n).total_memory for n in range(torch.cuda.device_count())]
    devices = len(gpus) or cores()
    return Hardware(devices, devices, min(gpus, default=None), cores(), psutil.virtual_memory().available)


def cores() -> int:
    """The physical cores that this process may use. A second thread on a core adds little to a convolution."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count()
    return int(min(allowed, psutil.cpu_count(logical=False) or allowed))


def environment() -> dict[str, Any]:
    """This machine's part of a result's provenance."""
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GiB"
    return {
        "versions": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        "hardware": {"system": platform.platform(), "cores": cores(), "memory": memory},
    }
