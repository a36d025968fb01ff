"""Starting a Ray that serves one sweep on this machine."""

import logging
from pathlib import Path

import ray
from ray._private.node import Node
from ray.train.v2._internal.execution.callback import ControllerCallback
from ray.train.v2.api import data_parallel_trainer


def start_ray(cores: int, gpus: int, folder: Path) -> None:
    # The API server asks cloud metadata addresses where it is, even with usage statistics off. Tune and Train
    # need neither it, nor the autoscaler's monitor, nor the watchdog that does nothing but ask the API server.
    Node.start_api_server = Node.start_monitor = lambda *_, **__: None  # type: ignore[assignment,method-assign]
    data_parallel_trainer.PlacementGroupCleanerCallback = ControllerCallback  # type: ignore[assignment,attr-defined]
    ray.init(
        address="local",
        num_cpus=cores,
        num_gpus=gpus,
        object_store_memory=2**27,  # pixels travel through the store
        include_dashboard=False,
        logging_level=logging.WARNING,
        _temp_dir=str(folder),
    )
