"""The sweep's side of the engine."""

from __future__ import annotations

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from raybench.engine.environment import FAST, PRIVATE, QUIET
from raybench.engine.messages import DISK_FULL, EngineSetup, Outcome, Started, received, send
from raybench.errors import EngineError
from raybench.storage.task import Task


class Engine:
    """Runs tasks on Ray. Nothing starts until the first task is submitted; then `plan` is called.

    It starts a private Ray, unless `autoscaling` says whether the cluster that this process is on can grow.
    """

    def __init__(self, plan: Callable[[], EngineSetup], log: Path, autoscaling: bool | None = None) -> None:
        self.running: frozenset[str] = frozenset()
        self.failures: dict[str, str] = {}
        self._plan, self._log = plan, log
        self._mode = "local" if autoscaling is None else "autoscaling" if autoscaling else "fixed"
        self._futures: dict[str, Future[Outcome]] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped: BaseException | None = None
        self._lock = threading.RLock()

    def submit(self, task: Task, name: str = "") -> Future[Outcome]:
        """A task that is submitted twice runs once."""
        if self._process is None:
            self._start()
        with self._lock:
            if self._stopped:
                raise self._stopped
            if task.key not in self._futures:
                future = self._futures[task.key] = Future[Outcome]()
                future.set_running_or_notify_cancel()  # so that one waiter cannot cancel it for the others
                self._send(task)
            return self._futures[task.key]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop(EngineError("the sweep was stopped"))
        if self._process:
            assert self._process.stdin
            with suppress(BrokenPipeError):
                self._process.stdin.close()
            self._process.wait()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self) -> None:
        with self._lock, self._log.open("ab") as log:
            if self._stopped:
                return
            # Not in TMPDIR, which may be too deep for the paths of Ray's sockets.
            self._folder = tempfile.mkdtemp(prefix="raybench-", dir=os.environ.get("RAY_TMPDIR", "/tmp"))
            environment = os.environ | QUIET | FAST | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
            if self._mode == "local":
                environment |= PRIVATE | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
                environment.pop("RAY_ADDRESS", None)
            self._process = subprocess.Popen(
                [sys.executable, "-m", "raybench.engine.server", self._folder, self._mode],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._folder,
                env=environment,
                start_new_session=True,  # Ctrl-C reaches the sweep alone
            )
        threading.Thread(target=self._listen, args=[self._process.stdout], daemon=True).start()
        try:
            self._send(self._plan())  # planning loads PyTorch here while the server loads Ray
        except Exception as error:
            self._stop(error)

    def _send(self, message: object) -> None:
        assert self._process
        assert self._process.stdin
        with suppress(BrokenPipeError):  # the listener reports a server that has died
            send(self._process.stdin, message)

    def _listen(self, pipe: IO[bytes]) -> None:
        with pipe:
            for message in received(pipe):
                if isinstance(message, Started):
                    self.running |= {message.key}
                else:
                    self._finish(message)
        self._stop(EngineError(f"Ray stopped unexpectedly; see {self._log}. The same command resumes."))

    def _finish(self, outcome: Outcome) -> None:
        if outcome.kind == DISK_FULL:  # which the other tasks would only run into as well
            self._stop(EngineError(f"the disk is full ({outcome.error}). Make room; the same command resumes."))
        with self._lock:
            self.running -= {outcome.key}
            if outcome.error:
                self.failures[outcome.key] = outcome.error
            if not self._stopped:
                self._futures[outcome.key].set_result(outcome)

    def _stop(self, reason: BaseException) -> None:
        with self._lock:
            self._stopped = self._stopped or reason
            for future in self._futures.values():
                if not future.done():
                    future.set_exception(self._stopped)
