"""Starting a Ray that serves one sweep on this machine. Every use of Ray's private names is in this file."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import ray
from ray._private.node import Node
from ray.train.v2._internal.execution.callback import ControllerCallback
from ray.train.v2._internal.execution.scaling_policy import FixedScalingPolicy
from ray.train.v2.api import data_parallel_trainer

from raybench.errors import EngineError


class _WithoutAutoscaler(FixedScalingPolicy):
    def after_controller_start(self, train_run_context: Any) -> None:
        pass

    def _maybe_send_resource_request(self) -> None:
        pass


def start_ray(cores: int, gpus: int, folder: Path) -> None:
    # The API server asks cloud metadata addresses where it is, even with usage statistics off. Tune and Train
    # need neither it, nor the autoscaler's monitor, nor the watchdog that does nothing but ask the API server.
    replace(Node, "start_api_server", lambda *_, **__: None)
    replace(Node, "start_monitor", lambda *_, **__: None)
    replace(data_parallel_trainer, "PlacementGroupCleanerCallback", ControllerCallback)
    # Each of these would start one more process for every generator, which takes seconds.
    replace(data_parallel_trainer, "DatasetsCallback", lambda **_: ControllerCallback())
    replace(data_parallel_trainer, "create_scaling_policy", _WithoutAutoscaler)
    ray.init(
        address="local",
        num_cpus=cores,
        num_gpus=gpus,
        object_store_memory=2**27,  # pixels travel through the store
        include_dashboard=False,
        logging_level=logging.WARNING,
        _temp_dir=str(folder),
    )


def replace(owner: object, name: str, value: object) -> None:
    """Patch one of Ray's names. Were it gone, the patch would do nothing, and Ray would contact the outside."""
    if not hasattr(owner, name):
        raise EngineError(f"Ray {ray.__version__} has no {name}; install the version that raybench requires")
    setattr(owner, name, value)


def check_workers_start(folder: Path) -> None:
    """For when no work has started for long: raise if that is not mere slowness, which Ray would only log."""
    worker = re.compile(r"ray::(?!\w+Agent)|\S+ [^=]+_worker\.py")  # the command line of one that runs, or is starting
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if worker.match(" ".join(process.cmdline())):
                return
    log = (folder / "session_latest" / "logs" / "raylet.err").read_text(errors="replace")
    if complaints := [line for line in log.splitlines() if line and not line.startswith("[")]:  # not the raylet's own
        raise EngineError(f"Ray's worker processes cannot start: {complaints[-1][:300]}")
