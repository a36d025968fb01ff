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

from raybench.engine.messages import Outcome, Setup, received, send
from raybench.errors import EngineError
from raybench.unit import Unit

ENVIRONMENT = {
    # Listen on loopback only, and contact nothing.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "HF_HUB_OFFLINE": "1",
    # The store is the only record, and the sweep owns the signals and the terminal.
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "86400",  # a generator may wait for a long trial's GPU
    # One thread per trial is the fastest use of a CPU, and gives the same result on any number of cores.
    "OMP_NUM_THREADS": "1",
    # glibc would hand each activation back to the kernel, and fault it in again at the next step.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_ARENA_MAX": "1",  # other arenas, such as that of Train's thread, ignore those thresholds
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0",
}


class Engine:
    """Runs units on a private Ray. Nothing starts until the first unit is submitted; then `plan` is called."""

    def __init__(self, plan: Callable[[], Setup], log: Path) -> None:
        self._plan, self._log = plan, log
        self._futures: dict[str, Future[Outcome]] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped: BaseException | None = None
        self._lock = threading.RLock()

    def submit(self, unit: Unit) -> Future[Outcome]:
        """A unit that is submitted twice runs once."""
        if self._process is None:
            self._start()
        with self._lock:
            if self._stopped:
                raise self._stopped
            if unit.key not in self._futures:
                future = self._futures[unit.key] = Future[Outcome]()
                future.set_running_or_notify_cancel()  # so that one waiter cannot cancel it for the others
                self._send(unit)
            return self._futures[unit.key]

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
            private = {
                "RAY_AUTH_TOKEN": secrets.token_hex(32),
                "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            }
            self._process = subprocess.Popen(
                [sys.executable, "-m", "raybench.engine.server", self._folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._folder,
                env=os.environ | ENVIRONMENT | private,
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
            for outcome in received(pipe):
                with self._lock:
                    if not self._stopped:
                        self._futures[outcome.key].set_result(outcome)
        self._stop(EngineError(f"Ray stopped unexpectedly; see {self._log}. The same command resumes."))

    def _stop(self, reason: BaseException) -> None:
        with self._lock:
            self._stopped = self._stopped or reason
            for future in self._futures.values():
                if not future.done():
                    future.set_exception(self._stopped)
