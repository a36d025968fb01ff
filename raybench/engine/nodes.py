"""A running cluster's nodes: what they offer, whether each is fit for work, and asking for more."""

from __future__ import annotations

import logging
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn
from uuid import uuid4

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raybench.engine.messages import EngineSetup
from raybench.engine.task_queue import TaskQueue
from raybench.engine.watchdog import STARTING, Watchdog
from raybench.errors import InputError
from raybench.hardware.machine import Hardware, check_gpus, this_machine, version_differences, versions
from raybench.storage.files import Files
from raybench.storage.store import SCRATCH

Resources = dict[str, float]

OTHER_WORKERS = 60
"""For how many seconds after one worker the others are waited for. Those that come later are used too."""
UNMEASURED = 2**40
LOGICAL_GPUS = "RAYBENCH_LOGICAL_GPUS"
"""Set on a node whose GPUs are only declared to Ray, as in tests. Its work then runs on the CPU."""


def attach() -> None:
    ray.init(address="auto", logging_level=logging.WARNING, ignore_reinit_error=True)


def survey(launchable: list[Resources], say: Callable[[str], None]) -> Hardware:
    """What the cluster offers at its largest. `launchable` has an item per node, empty where that is unknown."""
    watchdog = Watchdog(say)

    def wait(ready: Callable[[], object], kind: str) -> None:
        start = time.monotonic()
        while not ready():
            absent = not _live(kind)
            explain = partial(_why_waiting, kind, any(launchable))
            watchdog.watch(time.monotonic() - start, explain, after=0 if absent else STARTING)
            time.sleep(0.5)

    if not any(launchable):
        wait(lambda: (_live("GPU") or _live("CPU")) and len(_live()) > bool(launchable), "CPU")
        deadline = time.monotonic() + OTHER_WORKERS
        while len(_live()) <= len(launchable) and time.monotonic() < deadline:
            time.sleep(0.5)
    live = [node["Resources"] for node in _live().values()]
    kind = "GPU" if any(node.get("GPU") for node in live + launchable) else "CPU"
    nodes = max(live, launchable, key=lambda nodes: sum(node.get(kind, 0) for node in nodes))
    if not (devices := int(sum(node.get(kind, 0) for node in nodes))):
        raise InputError("the cluster has no node with CPUs or GPUs for work, and cannot add one")
    largest = max(nodes, key=lambda node: node.get(kind, 0))
    gpu_memory, exclusive = None, False
    if kind == "GPU":
        measuring = _measure_gpu.remote()
        wait(lambda: ray.wait([measuring], timeout=0)[0], kind)
        gpu_memory, exclusive = _answer(measuring, "a GPU node")
    else:
        say("No node of the cluster has a GPU.")
    memory = int(largest.get("memory", UNMEASURED))
    return Hardware(devices, int(largest[kind]), gpu_memory, int(largest.get("CPU", 1)), memory, exclusive)


@dataclass
class _Check:
    answer: Any
    since: float
    passed: bool = False


class NodeMonitor:
    """Keeps the queue as wide as the cluster, whose nodes come and go, and checks each before it is used."""

    def __init__(self, queue: TaskQueue, setup: EngineSetup, autoscaling: bool, say: Callable[[str], None]) -> None:
        self._queue = queue
        self._setup = setup
        self._autoscaling = autoscaling
        self._watchdog = Watchdog(say)
        self._kind = "GPU" if setup.hardware.on_gpu else "CPU"
        self._marker = f"{SCRATCH}/{uuid4().hex}.shared"
        self._checks: dict[str, _Check] = {}
        self._asking: list[Any] = []

    def follow(self) -> NoReturn:
        self._setup.store.files.write(self._marker, b"")
        while True:
            live = _live(self._kind)
            self._check(live)
            devices = {name: int(node["Resources"][self._kind]) for name, node in live.items()}
            newest = max((check.since for check in self._checks.values()), default=0)
            unchecked = [name for name, check in self._checks.items() if not check.passed]
            # Ray may put a new process on any node, so none is added while an answer is due.
            usable = self._queue.nodes if unchecked and time.monotonic() - newest < STARTING else self._checks
            nodes = {name: devices[name] for name in usable if name in devices and name not in unchecked}
            room = self._autoscaling and sum(devices.values()) < self._setup.hardware.devices
            self._queue.resize(nodes, growing=room and time.monotonic() - newest < OTHER_WORKERS)
            if self._autoscaling:
                self._ask_for(0 if self._queue.clearing else self._queue.demand() - sum(devices.values()))
            explain = partial(_why_waiting, self._kind, self._autoscaling)
            self._watchdog.watch(self._queue.stalled_for(), explain, after=STARTING if live else 1)
            time.sleep(0.25 if unchecked else 2)

    def _check(self, live: dict[str, Any]) -> None:
        self._checks = {name: check for name, check in self._checks.items() if name in live}
        for name, node in live.items():
            if name not in self._checks:
                there = _check_node.options(scheduling_strategy=NodeAffinitySchedulingStrategy(name, soft=False))
                self._checks[name] = _Check(there.remote(self._setup, self._marker, versions()), time.monotonic())
            check = self._checks[name]
            if not check.passed and ray.wait([check.answer], timeout=0)[0]:
                try:
                    _answer(check.answer, f"node {node['NodeManagerAddress']}")
                    check.passed = True
                except ray.exceptions.RayError:  # the node or the process died
                    del self._checks[name]

    def _ask_for(self, devices: int) -> None:
        """Show the autoscaler a waiting task for each missing device. Unlike its own API, these end with the job."""
        self._asking = ray.wait(self._asking, num_returns=len(self._asking), timeout=0)[1] if self._asking else []
        while len(self._asking) > max(0, devices):
            ray.cancel(self._asking.pop())
        resources = {"num_cpus": 0, "num_gpus": 1} if self._kind == "GPU" else {"num_cpus": 1}
        while len(self._asking) < devices:
            self._asking.append(_occupy.options(**resources).remote())


def _live(kind: str | None = None) -> dict[str, Any]:
    """The nodes by id: all, or those with a resource of this kind."""
    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"] and (not kind or node["Resources"].get(kind))}


def _why_waiting(kind: str, autoscaling: bool) -> str:
    if not (live := _live(kind)):
        reason = f"Waiting for a worker{' with a GPU' if kind == 'GPU' else ''} to join the cluster."
    else:
        devices = sum(node["Resources"][kind] for node in live.values())
        reason = (
            f"No work has started on the cluster's {devices:.0f} {kind}s, of which "
            f"{ray.available_resources().get(kind, 0):.0f} are free. Other jobs may hold them, a generator's "
            "`workers` may ask for more, or Python may be slow or unable to start there (see the node's raylet.err)."
        )
    if not autoscaling:
        return reason
    status = subprocess.run([sys.executable, "-m", "ray.scripts.scripts", "status", "-v"], capture_output=True)
    return reason + launch_failures(status.stdout.decode(errors="replace"))


def launch_failures(status: str) -> str:
    """A sentence on the latest node that could not be launched, from the output of `ray status -v`."""
    found = re.search(r"(?m)^ (\S+): (\S+) \(latest_attempt: .*?\)(.*)", status)
    return f" The autoscaler cannot launch '{found[1]}': {found[2]}{found[3]}" if found else ""


def _answer(task: Any, where: str) -> Any:
    try:
        return ray.get(task)
    except (ray.exceptions.RayTaskError, ray.exceptions.RuntimeEnvSetupError) as error:
        cause = str(getattr(error, "cause", error)).strip().rpartition("\n")[2]
        raise InputError(f"{where}: {cause}") from None


@ray.remote(num_cpus=0)
def _check_node(setup: EngineSetup, marker: str, on_the_head: dict[str, str]) -> None:
    files = Files(setup.store.files.location, patience=0)
    files.check()
    if files.size(marker) is None:
        raise InputError(f"its {files} is not the one that the sweep uses; pass a shared folder or an S3 URI as --out")
    if missing := [file for file in setup.weights if not file.is_file()]:
        raise InputError(f"it has no file {missing[0]}")
    if differences := version_differences(on_the_head):
        raise InputError(f"the head has {differences}; install clusters/requirements.txt on every node")


@ray.remote(num_cpus=0, num_gpus=1, max_calls=1, max_retries=10)
def _measure_gpu() -> tuple[int | None, bool]:
    if os.environ.get(LOGICAL_GPUS):
        return 0, False
    check_gpus(required=True)
    hardware = this_machine()
    return hardware.gpu_memory, hardware.exclusive


@ray.remote
def _occupy() -> None:
    pass
