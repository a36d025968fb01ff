"""The sweep's side of the engine."""

from __future__ import annotations

import os
import secrets
import shlex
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

from raybench.engine.environment import FAST, PRIVATE, QUIET, loopback_without_proxy
from raybench.engine.messages import (
    DISK_FULL,
    UNUSABLE_NODE,
    EngineSetup,
    Finish,
    Notice,
    Outcome,
    Request,
    Started,
    received,
    send,
)
from raybench.engine.tracking import Tracking
from raybench.errors import EngineError, InputError
from raybench.storage.task import Task

MAX_TMPDIR = 20
"""A socket's path has at most 103 bytes, and Ray's take up the rest."""


class Engine:
    """Runs tasks on Ray. Nothing starts until the first task is submitted; then `plan` is called.

    It starts a private Ray, unless `autoscaling` says whether the cluster that this process is on can grow.
    """

    def __init__(
        self,
        plan: Callable[[], EngineSetup],
        log: Path,
        autoscaling: bool | None = None,
        say: Callable[[str], None] = lambda _: None,
        tracking: Tracking | None = None,
    ) -> None:
        self.running: frozenset[str] = frozenset()
        self.failures: dict[str, str] = {}
        self._plan = plan
        self._log = log
        self._say = say
        self._tracking = tracking or Tracking()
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
                self._send(Request(task, name or task.key))
            return self._futures[task.key]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._stop(EngineError("the sweep was stopped"))
        if self._process:
            assert self._process.stdin
            if kind is None:
                self._send(Finish())
            with suppress(BrokenPipeError):
                self._process.stdin.close()
            self._process.wait()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self) -> None:
        self._tracking.check()
        with self._lock, self._log.open("ab") as log:
            if self._stopped:
                return
            self._folder = _scratch_folder()
            environment = os.environ | QUIET | FAST | loopback_without_proxy()
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
            if self._mode == "local":
                environment |= PRIVATE | {"RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_TMPDIR": self._folder}
                environment.pop("RAY_ADDRESS", None)
            self._process = subprocess.Popen(
                [_interpreter(self._folder), "-m", "raybench.engine.server", self._folder, self._mode],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._folder,
                env=environment,
                start_new_session=True,  # Ctrl-C reaches the sweep alone
            )
        threading.Thread(target=self._listen, args=[self._process.stdout], daemon=True).start()
        try:
            self._send(self._tracking)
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
                match message:
                    case Started(key):
                        self.running |= {key}
                    case Notice(text):
                        self._say(text)
                    case Outcome():
                        self._finish(message)
                    case _:
                        self._stop(message)
        self._stop(EngineError(f"Ray stopped unexpectedly; see {self._log}. The same command resumes."))

    def _finish(self, outcome: Outcome) -> None:
        if outcome.kind == DISK_FULL:  # which the other tasks would only run into as well
            self._stop(EngineError(f"the disk is full ({outcome.error}). Make room; the same command resumes."))
        if outcome.kind == UNUSABLE_NODE:
            self._stop(InputError(outcome.error))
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


def _scratch_folder() -> str:
    """A new folder for Ray's sockets and logs: in `RAY_TMPDIR` if Ray can work there, else in /tmp."""
    parent = os.environ.get("RAY_TMPDIR", "")
    usable = parent.startswith("/") and len(parent) <= MAX_TMPDIR and shlex.quote(parent) == parent
    return tempfile.mkdtemp(prefix="raybench-", dir=parent if usable and os.access(parent, os.W_OK) else "/tmp")


def _interpreter(folder: str) -> str:
    """This Python, by a path without spaces or the like: Ray puts it in a shell command unquoted."""
    if shlex.quote(sys.executable) == sys.executable:
        return sys.executable
    interpreter = Path(sys.executable)
    link = Path(folder, "python")
    link.symlink_to(interpreter.parents[1])  # the whole environment, which Python finds from its own path
    return str(link / interpreter.parent.name / interpreter.name)
