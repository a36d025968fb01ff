"""Running a sweep's missing work on a cluster, as a Ray job that outlives this process."""

from __future__ import annotations

import os
import shlex
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from raybench.engine.environment import FAST, QUIET, loopback_without_proxy
from raybench.engine.launcher import hushed
from raybench.engine.messages import Outcome
from raybench.engine.progress import Progress
from raybench.engine.status import STATUS, ensure_free
from raybench.engine.target import ExecutionTarget
from raybench.engine.watchdog import Watchdog
from raybench.errors import EngineError, InputError, first_line
from raybench.storage.store import Json, Store, digest
from raybench.storage.task import Task

PACKAGE = Path(__file__).parents[1]
VERDICT = "raybench job: "
"""Starts the line of a job's log that says why it stopped."""
POLL = 2
LEAVING = 30
"""For how many seconds leaving waits to stop the job and close the connection."""


class JobEngine:
    """An engine that answers a missing task by having the cluster run the whole study, once."""

    running: frozenset[str] = frozenset()

    def __init__(self, target: ExecutionTarget, request: Json, store: Store, progress: Progress, log: Path) -> None:
        self._target = target
        self._request = request
        self._store = store
        self._progress = progress
        self._log = log
        self._leaving = threading.Event()
        self._cancelled = False
        self._in_contact = threading.Lock()
        self._failures: Json | Exception | None = None

    def submit(self, task: Task, name: str = "") -> Future[Outcome]:
        if self._failures is None and not self._leaving.is_set():
            try:
                self._failures = self._run()
            except Exception as error:
                self._failures = error
        if not isinstance(self._failures, dict):
            raise self._failures or EngineError("the sweep was stopped")
        future = Future[Outcome]()
        future.set_result(Outcome(task.key, error=self._failures.get(task.key)))
        return future

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._cancelled = kind is KeyboardInterrupt  # only Ctrl-C stops the job
        self._leaving.set()
        if self._in_contact.acquire(timeout=LEAVING):
            self._in_contact.release()

    def _run(self) -> Json:
        with self._in_contact, self._client() as client:
            job = self._attach(client) or self._submit(client)
            watchdog = Watchdog(self._progress.say)
            submitted = time.monotonic()
            while not (state := client.get_job_info(job)).status.is_terminal():
                pending_for = time.monotonic() - submitted if state.status == "PENDING" else 0
                watchdog.watch(pending_for, lambda: f"The job has not started on the cluster's head: {state.message}")
                if (status := self._store.record(STATUS)) and status["job"] == job:
                    self._progress.mirror(status)
                if self._leaving.wait(POLL):
                    if self._cancelled:
                        client.stop_job(job)
                    raise EngineError("the sweep was stopped")
            log = client.get_job_logs(job)
        self._log.write_text(log)
        if state.status == "SUCCEEDED":
            return dict((self._store.record(STATUS) or {})["failures"])
        _, found, cause = log.rpartition(VERDICT)
        if found and state.driver_exit_code == 2:
            raise InputError(cause.partition("\n")[0])
        cause = (cause if found else state.message or "").partition("\n")[0]
        raise EngineError(f"the job {state.status.lower()}: {cause} See {self._log}. The same command resumes.")

    @contextmanager
    def _client(self) -> Iterator[Any]:
        from ray.job_submission import JobSubmissionClient

        with hushed(), _environment(loopback_without_proxy()), self._target.connected() as address:
            try:
                with _environment({"RAY_API_SERVER_ADDRESS": address}):  # which would override the argument
                    client = JobSubmissionClient(address)
            except Exception as error:  # of the connection, the token or the address
                raise EngineError(f"cannot reach {self._target.title}: {first_line(error)}") from None
            try:
                yield client
            except (OSError, RuntimeError) as error:
                raise EngineError(
                    f"lost contact with {self._target.title} ({first_line(error)}); the same command attaches again"
                ) from None

    @property
    def _identity(self) -> dict[str, str]:
        return {"raybench store": digest(self._store.files.location), "raybench request": digest(self._request)}

    def _attach(self, client: Any) -> str | None:
        for job in client.list_jobs():
            mine = {key: (job.metadata or {}).get(key) == value for key, value in self._identity.items()}
            if mine["raybench store"] and not job.status.is_terminal():
                if not mine["raybench request"]:
                    raise InputError(f"another sweep is running in {self._store.files}, as job {job.submission_id}")
                self._progress.say(f"Attached to job {job.submission_id}, which is still running.")
                return str(job.submission_id)
        return None

    def _submit(self, client: Any) -> str:
        ensure_free(self._store)
        job = f"raybench-{uuid4().hex[:12]}"
        self._store.keep_record(f"jobs/{job}", self._request)
        client.submit_job(
            entrypoint=shlex.join(["python", "-m", "raybench.pipeline.job", self._store.files.location, job]),
            submission_id=job,
            runtime_env={"py_modules": [str(PACKAGE)], "env_vars": QUIET | FAST, "excludes": ["__pycache__"]},
            metadata=self._identity,
        )
        self._progress.say(f"Submitted job {job}. It goes on if this computer disconnects; Ctrl-C stops it.")
        return job


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
