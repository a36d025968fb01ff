"""The engine's process: it starts a private Ray, runs the units that arrive, and ends when its input does."""

from __future__ import annotations

import logging
import os
import shutil
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NoReturn

import psutil

from raybench.engine.backlog import Backlog
from raybench.engine.messages import Setup, received, send
from raybench.unit import ParallelUnit


def main(folder: Path) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever Ray prints goes to the log
    inbox: SimpleQueue[Any] = SimpleQueue()

    def guarded(work: Callable[[], object]) -> None:
        try:
            work()
        except BaseException:
            traceback.print_exc()
            _end(folder)

    def spawn(work: Callable[[], object]) -> None:
        threading.Thread(target=guarded, args=[work], daemon=True).start()

    def listen() -> None:
        for message in received(os.fdopen(os.dup(0), "rb")):
            inbox.put(message)
        _end(folder)

    def serve() -> None:
        from raybench.engine.train import run_parallel
        from raybench.engine.tune import serve_trials

        setup: Setup = inbox.get()
        backlog = Backlog(setup, partial(send, replies))
        _start_ray(setup, folder)

        def dispatch() -> None:
            while unit := inbox.get():
                if isinstance(unit, ParallelUnit):
                    spawn(partial(run_parallel, unit, backlog, setup, folder))
                else:
                    backlog.add(unit)

        spawn(dispatch)
        serve_trials(backlog, setup, folder)

    spawn(listen)
    guarded(serve)


def _start_ray(setup: Setup, folder: Path) -> None:
    import ray
    from ray._private.node import Node
    from ray.train.v2._internal.execution.callback import ControllerCallback
    from ray.train.v2.api import data_parallel_trainer

    # The API server asks cloud metadata addresses where it is, even with usage statistics off. Tune and Train
    # need neither it nor the autoscaler's monitor.
    Node.start_api_server = Node.start_monitor = lambda *_, **__: None  # type: ignore[assignment,method-assign]
    # This watchdog, a process of its own, does nothing but ask the API server.
    data_parallel_trainer.PlacementGroupCleanerCallback = ControllerCallback  # type: ignore[assignment,attr-defined]
    ray.init(
        address="local",
        num_cpus=setup.cores,
        num_gpus=setup.gpus,
        object_store_memory=2**27,  # pixels travel through the store
        include_dashboard=False,
        logging_level=logging.WARNING,
        _temp_dir=str(folder),
    )


def _end(folder: Path) -> NoReturn:
    """Stop at once: all that matters is in the store, which no interruption can corrupt."""
    while processes := [p for p in psutil.Process().children(recursive=True) if _alive(p)]:
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _alive(process: psutil.Process) -> bool:
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


if __name__ == "__main__":
    main(Path(sys.argv[1]))
