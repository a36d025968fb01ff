"""A running cluster's nodes: what they offer, and whether each can use the store."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raybench.errors import InputError
from raybench.hardware.machine import Hardware, this_machine
from raybench.storage.files import Files
from raybench.storage.store import SCRATCH, Store

Resources = dict[str, float]

FIRST_WORKER, OTHER_WORKERS = 900, 60
"""For how many seconds the workers of a fixed set of hosts are waited for. Those that come later are used too."""
ANSWERING = 120
UNMEASURED = 2**40


def attach() -> None:
    ray.init(address="auto", logging_level=logging.WARNING, ignore_reinit_error=True)


def live_nodes() -> list[Resources]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def survey(launchable: list[Resources], share: bool, say: Callable[[str], None]) -> Hardware:
    """What the cluster offers at its largest. `launchable` has an item per node, empty where that is unknown."""
    if not any(launchable) and len(live_nodes()) <= len(launchable):
        say("Waiting for the cluster's workers to join.")
        _await_workers(1, FIRST_WORKER)
        _await_workers(len(launchable), OTHER_WORKERS)
    live = live_nodes()
    kind = "GPU" if any(node.get("GPU") for node in live + launchable) else "CPU"
    nodes = max(live, launchable, key=lambda nodes: sum(node.get(kind, 0) for node in nodes))
    if not (devices := int(sum(node.get(kind, 0) for node in nodes))):
        raise InputError("the cluster has no node with CPUs or GPUs for work, and cannot add one")
    largest = max(nodes, key=lambda node: node.get(kind, 0))
    gpu_memory = None if kind == "CPU" else ray.get(_gpu_memory.remote()) if share else 0
    memory = int(largest.get("memory", UNMEASURED))
    return Hardware(devices, int(largest[kind]), gpu_memory, int(largest.get("CPU", 1)), memory)


def _await_workers(count: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while len(live_nodes()) - 1 < count and time.monotonic() < deadline:
        time.sleep(1)


def check_nodes(store: Store, needed: list[Path]) -> None:
    """Refuse a cluster with a node that does not share the store, or lacks one of the `needed` files."""
    name = f"{SCRATCH}/{uuid4().hex}.shared"
    store.files.write(name, b"")
    checks = {
        _check.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)).remote(
            store.files.location, name, needed
        ): node["NodeManagerAddress"]
        for node in ray.nodes()
        if node["Alive"]
    }
    answered, _ = ray.wait(list(checks), num_returns=len(checks), timeout=ANSWERING)
    for check, address in checks.items():
        try:
            problem = ray.get(check) if check in answered else f"no answer within {ANSWERING} s"
        except ray.exceptions.RayError as error:
            problem = str(error).strip().rpartition("\n")[2]
        if problem:
            raise InputError(f"node {address}: {problem}")
    store.files.delete(name)


@ray.remote(num_cpus=0)
def _check(location: str, name: str, needed: list[Path]) -> str | None:
    files = Files(location, patience=0)
    try:
        files.check()
    except InputError as error:
        return str(error)
    if files.size(name) is None:
        return f"its {files} is not the one that the sweep uses; pass a shared folder or an S3 URI as --out"
    return next((f"it has no file {file}" for file in needed if not file.is_file()), None)


@ray.remote(num_cpus=0, num_gpus=1, max_calls=1)
def _gpu_memory() -> int:
    return this_machine().gpu_memory or 0
