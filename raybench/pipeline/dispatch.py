"""Sending work to where it runs: this machine's own Ray, or a cluster's."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from pydantic import TypeAdapter

from raybench.engine.client import Engine
from raybench.engine.jobs import JobEngine
from raybench.engine.messages import EngineSetup
from raybench.engine.preflight import preflight
from raybench.engine.progress import Progress
from raybench.engine.status import Heartbeat, ensure_free
from raybench.engine.target import ExecutionTarget
from raybench.engine.tracking import FOLDER, Tracking
from raybench.engine.workflow import Workflow, run_planned, run_workflow
from raybench.hardware.machine import this_machine, version_differences
from raybench.pipeline.upload import upload
from raybench.results.output import Output

T = TypeVar("T")


@dataclass(frozen=True)
class Dispatch:
    target: ExecutionTarget
    output: Output
    progress: Progress
    may_upload: bool

    def __call__(self, work: Workflow[T], meanwhile: Callable[[], None] = lambda: None) -> T:
        """`meanwhile` runs in a thread if any task has to run on this machine."""
        self.output.note_store("latest")
        upload(work.packs, self.output, self.progress, self.may_upload)
        return self._on_cluster(work) if self.target.address else self._here(work, meanwhile)

    def _here(self, work: Workflow[T], meanwhile: Callable[[], None]) -> T:
        store, progress = self.output.store, self.progress
        if store.files.remote or self.output.has_had_jobs():  # else the folder's lock has settled it
            ensure_free(store)
        thread = ThreadPoolExecutor(1)

        def plan() -> EngineSetup:
            setup = progress.runs_on(preflight(work, store, this_machine))
            thread.submit(meanwhile)
            return setup

        engine = Engine(
            plan,
            self.output.log,
            say=progress.say,
            tracking=Tracking(work.tracking, self.output.folder.name, self.output.folder / FOLDER),
        )
        with thread, Heartbeat(store, progress) as heartbeat:
            heartbeat.failures = engine.failures
            return run_planned(work, store, engine, progress)

    def _on_cluster(self, work: Workflow[T]) -> T:
        store = self.output.store
        request = {
            "kind": type(work).__name__,
            "work": TypeAdapter(type(work)).dump_python(work, mode="json"),
            "launchable": self.target.launchable,
            "experiment": self.output.folder.name,
        }
        engine = JobEngine(self.target, request, store, self.progress, self.output.log)
        found = run_workflow(work, store, engine, self.progress)
        for name in store.files.names(FOLDER, recursive=True):
            (file := self.output.folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(store.files.read(name).to_pybytes())
        store.files.delete_folder(FOLDER)
        if (cluster := store.record("environment")) and (differences := version_differences(cluster["versions"])):
            self.progress.say(f"The cluster trained with {differences} as here. The results name its versions.")
        return found
