"""The limits that a container or a batch system sets on this process, in either version of Linux's cgroups."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def cpu_quotas() -> Iterator[float]:
    """Each limit, in cores."""
    for group in _groups("cpu"):
        match _read(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us").split():
            case [quota, period] if quota.isdigit():  # no limit is "max" or -1
                yield int(quota) / int(period)


def free_memory() -> Iterator[int]:
    """The bytes left under each limit. Cached files count as free, since the kernel drops them first."""
    for group in _groups("memory"):
        files = ("memory.max", "memory.current", "memory.limit_in_bytes", "memory.usage_in_bytes")
        match _read(group, *files).split():
            case [limit, used] if limit.isdigit():
                stat = dict(re.findall(r"(?m)^(?:total_)?((?:in)?active_file) (\d+)", _read(group, "memory.stat")))
                yield max(0, int(limit) - int(used) + sum(map(int, stat.values())))


def _groups(controller: str) -> Iterator[Path]:
    """This process's group and all above it, whose limits apply too."""
    for line in _read(MEMBERSHIP.parent, MEMBERSHIP.name).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (ROOT / controllers / group for group in (own, *own.parents))


def _read(folder: Path, *names: str) -> str:
    """The text of those files that exist."""
    return "\n".join((folder / name).read_text().strip() for name in names if (folder / name).is_file())
