"""Where a sweep runs: on this machine, or on a cluster."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from raybench.engine.launcher import Launched
from raybench.errors import InputError
from raybench.hardware.machine import this_machine


@dataclass(frozen=True)
class ExecutionTarget:
    title: str
    address: str | None = None
    """None for this machine. That of the head node if `launched`, else any that Ray's Jobs API accepts."""
    launched: Launched | None = None

    @property
    def storage(self) -> str | None:
        return self.launched.storage() if self.launched else None

    @property
    def launchable(self) -> list[dict[str, float]]:
        return self.launched.launchable if self.launched else []

    def has_gpu(self) -> bool:
        """A cluster is taken to have one, unless its file lists workers that have none."""
        if not self.address:
            return this_machine().on_gpu
        return not any(self.launchable) or any(worker.get("GPU") for worker in self.launchable)

    def connected(self) -> AbstractContextManager[str]:
        assert self.address
        return self.launched.tunnel(self.address) if self.launched else nullcontext(self.address)


def choose_target(local: bool, cluster: str | Path | None, address: str | None) -> ExecutionTarget:
    """What was asked for; else `RAY_ADDRESS`; else `./cluster.yaml` if it was launched; else this machine."""
    if local + bool(cluster) + bool(address) > 1:
        raise InputError("choose only one of --local, --cluster and --address")
    if not local and not cluster:
        address = address or os.environ.get("RAY_ADDRESS")
    if local or address == "local":
        return ExecutionTarget("this machine")
    if address:
        return ExecutionTarget(f"the cluster at {address}", address)
    file = Path(cluster or "cluster.yaml")
    launched = Launched.find(file) if cluster or file.is_file() else None
    if launched and (head := launched.head()):
        return ExecutionTarget(f"cluster '{launched.name}'", head, launched)
    if cluster:
        state = "is down" if launched else "has not been launched from this machine"
        raise InputError(f"the cluster in {file} {state}; run `ray up {file}`")
    return ExecutionTarget(f"this machine, as cluster '{launched.name}' is down" if launched else "this machine")
