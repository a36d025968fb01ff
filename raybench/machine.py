"""What this machine offers."""

import os

import psutil


def cores() -> int:
    """The physical cores that this process may use. A second thread on a core adds little to a convolution."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count()
    return int(min(allowed, psutil.cpu_count(logical=False) or allowed))
