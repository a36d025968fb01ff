"""Carrying out a piece of work whose tasks run on an engine."""

from __future__ import annotations

import asyncio
import threading
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Protocol, TypeVar

from raybench.config.settings import Gpu, Tracker
from raybench.engine.progress import Progress
from raybench.engine.runner import Executor, Runner
from raybench.hardware.machine import Hardware
from raybench.storage.pack import Pack
from raybench.storage.store import Store

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")


class Workflow(Protocol[T_co]):
    """A frozen dataclass that names no image file, and so can be sent to a cluster as JSON."""

    @property
    def gpu(self) -> Gpu: ...

    @property
    def tracking(self) -> tuple[Tracker, ...]: ...

    @property
    def packs(self) -> list[Pack]:
        """The images that its tasks read."""

    @property
    def weights(self) -> list[Path]:
        """The files that every node needs."""

    def check(self, hardware: Hardware) -> int:
        """Refuse what cannot run on `hardware`, and return the bytes that its largest trial holds."""

    async def run(self, runner: Runner) -> T_co: ...


def run_workflow(work: Workflow[T], store: Store, engine: Executor, progress: Progress) -> T:
    """What the work finds. Tasks that the store lacks run on `engine`, which is closed afterwards."""
    found = Future[T]()

    def run() -> None:
        try:
            with asyncio.Runner() as stages:
                # An error that stops the work fails every stage, and asyncio would print it again for each.
                stages.get_loop().set_exception_handler(lambda *_: None)
                outcome = stages.run(work.run(Runner(store, engine, progress)))
            found.set_result(outcome)
        except BaseException as error:
            found.set_exception(error)

    with engine:
        # In a thread, as a notebook's own event loop occupies this one. After Ctrl-C it is not waited for, since
        # it may be in a long download; with the engine closed, it can start nothing more.
        threading.Thread(target=run, daemon=True).start()
        while wait([found], timeout=1).not_done:
            progress.poll(engine.running)
    return found.result()
