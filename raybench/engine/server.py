"""The engine's process: it starts or joins a Ray, runs the tasks that arrive, and ends when its input does."""

from __future__ import annotations

import os
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NoReturn

import psutil

from raybench.engine.messages import EngineSetup, received, send
from raybench.engine.task_queue import TaskQueue
from raybench.storage.task import ParallelTask


def main(folder: Path, mode: str) -> None:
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
        from raybench.engine.local import start_ray
        from raybench.engine.nodes import attach
        from raybench.engine.train import run_parallel
        from raybench.engine.tune import serve_trials

        setup: EngineSetup = inbox.get()
        queue = TaskQueue(setup, partial(send, replies))
        if mode == "local":
            start_ray(setup.hardware.cores, setup.hardware.devices * setup.hardware.on_gpu, folder)
        else:
            attach()
            spawn(partial(_follow_nodes, queue, setup, mode == "autoscaling"))

        def dispatch() -> None:
            while task := inbox.get():
                if isinstance(task, ParallelTask):
                    spawn(partial(run_parallel, task, queue, setup, folder, mode == "local"))
                else:
                    queue.add(task)

        spawn(dispatch)
        serve_trials(queue, setup, folder)

    spawn(listen)
    guarded(serve)


def _follow_nodes(queue: TaskQueue, setup: EngineSetup, autoscaling: bool) -> NoReturn:
    """Keep the queue as wide as the cluster, whose nodes come and go. An autoscaler is asked for all it has."""
    from raybench.engine.nodes import live_nodes

    kind = "GPU" if setup.hardware.on_gpu else "CPU"
    while True:
        live = int(sum(node.get(kind, 0) for node in live_nodes()))
        queue.resize(max(live, setup.hardware.devices * autoscaling))
        time.sleep(2)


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
    main(Path(sys.argv[1]), sys.argv[2])
