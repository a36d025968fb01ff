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

from raybench.engine.messages import EngineSetup, Finish, Notice, Outcome, Request, received, send
from raybench.engine.task_queue import TaskQueue
from raybench.engine.tracking import TrialLogger
from raybench.engine.watchdog import Watchdog
from raybench.errors import EngineError, InputError, first_line


class Server:
    def __init__(self, folder: Path, mode: str) -> None:
        self._folder = folder
        self._mode = mode
        self._inbox: SimpleQueue[Any] = SimpleQueue()
        self._replies = os.fdopen(os.dup(1), "wb")
        self._replying = threading.Lock()
        self._logger: TrialLogger | None = None
        os.dup2(2, 1)  # whatever Ray prints goes to the log

    def run(self) -> None:
        self._spawn(self._listen)
        self._guarded(self._serve)

    def _listen(self) -> None:
        for message in received(os.fdopen(os.dup(0), "rb")):
            if not isinstance(message, Finish):
                self._inbox.put(message)
            elif self._logger:
                self._logger.flush()
        self._end()

    def _serve(self) -> None:
        import ray

        from raybench.engine.local import start_ray
        from raybench.engine.nodes import NodeMonitor, attach
        from raybench.engine.train import serve_parallel
        from raybench.engine.tune import serve_trials

        self._logger = TrialLogger(self._inbox.get(), self._say)
        setup: EngineSetup = self._inbox.get()
        hardware, local = setup.hardware, self._mode == "local"
        queue = TaskQueue(setup, self._reply, self._report, local)
        if local:
            # The queue shares out the cores. Ray is told of more, so that idle processes can stay.
            start_ray(3 * hardware.cores, hardware.devices if hardware.on_gpu else 0, self._folder)
            queue.resize({ray.get_runtime_context().get_node_id(): hardware.devices})
            self._spawn(partial(self._watch, queue))
        else:
            attach()
            self._spawn(NodeMonitor(queue, setup, self._mode == "autoscaling", self._say).follow)

        def dispatch() -> NoReturn:
            while True:
                queue.add(self._inbox.get())

        self._spawn(dispatch)
        self._spawn(self._logger.serve)
        self._spawn(partial(serve_parallel, queue, setup, self._folder, local, self._spawn))
        serve_trials(queue, setup, self._folder, local)

    def _watch(self, queue: TaskQueue) -> NoReturn:
        from raybench.engine.local import check_workers_start

        watchdog = Watchdog(self._say)
        while True:
            time.sleep(2)
            watchdog.watch(queue.stalled_for(), partial(check_workers_start, self._folder))

    def _report(self, request: Request, outcome: Outcome) -> None:
        assert self._logger
        self._logger.add(request, outcome)
        scores = {name: float(f"{value:.4g}") for last in outcome.scores[-1:] for name, value in last.items()}
        shown = request.task.parameters() | scores
        ending = outcome.error or f"done in {outcome.seconds:.1f} s"
        with suppress(OSError):  # a full disk is for the outcome to report
            print(f"{request.name}: {ending}", *(f"{name}={value}" for name, value in shown.items()), flush=True)
        self._reply(outcome)

    def _say(self, line: str) -> None:
        self._reply(Notice(line))

    def _reply(self, message: object) -> None:
        with self._replying:
            send(self._replies, message)

    def _spawn(self, work: Callable[[], object]) -> None:
        threading.Thread(target=self._guarded, args=[work], daemon=True).start()

    def _guarded(self, work: Callable[[], object]) -> None:
        try:
            work()
        except BaseException as error:
            with suppress(OSError):  # the disk may be full, or the sweep gone
                self._reply(_explained(error))
                traceback.print_exc()
            self._end()

    def _end(self) -> NoReturn:
        """Stop at once: all that matters is in the store, which no interruption can corrupt."""
        self._replying.acquire()  # the errors that this causes in other threads are no news
        while processes := [p for p in psutil.Process().children(recursive=True) if _alive(p)]:
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()
        shutil.rmtree(self._folder, ignore_errors=True)
        os._exit(0)


def _explained(error: BaseException) -> BaseException:
    """The error as the user should see it. Tune wraps those of a scheduler in its own."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, InputError | EngineError):
        cause = cause.__context__
    return cause or EngineError(f"Ray stopped: {first_line(error)}. The same command resumes.")


def _alive(process: psutil.Process) -> bool:
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


if __name__ == "__main__":
    Server(Path(sys.argv[1]), sys.argv[2]).run()
