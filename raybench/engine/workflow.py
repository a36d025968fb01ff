"""Carrying out a piece of work whose tasks run on an engine."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from rich.console import Console

from raybench.config.plugins import Plugin
from raybench.config.settings import Gpu, Tracker
from raybench.engine.estimate import ProgressItem
from raybench.engine.progress import Progress
from raybench.engine.runner import DryRunner, Executor, Runner, TaskError, together
from raybench.engine.timing import Timing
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
    def plugins(self) -> tuple[Plugin, ...]: ...

    @property
    def estimate_first(self) -> bool:
        """Whether to time a few steps and say how long it will take, before it starts."""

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
    return run_stages(work.run, Runner(store, engine, progress))


def run_planned(work: Workflow[T], store: Store, engine: Executor, progress: Progress) -> T:
    """The same after a dry run, which lets `progress` show all that is to come."""
    found, items = dry_run(work, store)
    if all(item.done for item in items):
        return found
    progress.expect(items)

    async def stages(runner: Runner) -> T:
        if work.estimate_first:
            with suppress(TaskError):  # the real task will report its own failure
                await time_probes(items, runner)
                progress.say_estimate()
        return await work.run(runner)

    return run_stages(stages, Runner(store, engine, progress))


def dry_run(work: Workflow[T], store: Store) -> tuple[T, list[ProgressItem]]:
    """What the work finds, which holds placeholders unless all is stored, and its tasks."""
    runner = DryRunner(store, Progress(store, Console(quiet=True)))
    return _start(work.run, runner).result(), runner.progress.items


async def time_probes(items: Iterable[ProgressItem], runner: Runner) -> None:
    """Time a few steps for each pace among the unfinished `items`."""
    tasks = {item.cost.pace: item.task for item in items if item.task and item.cost.pace and not item.done}
    timings = (runner.result(Timing(task.probe()), "Time a few steps", task.stage) for task in tasks.values())
    runner.progress.paces.update(zip(tasks, await together(timings), strict=True))


def run_stages(stages: Callable[[Runner], Coroutine[Any, Any, T]], runner: Runner) -> T:
    """Run `stages` to their end while this thread keeps the display up to date, then close the runner's engine."""
    with runner.engine:
        found = _start(stages, runner)
        while wait([found], timeout=1).not_done:
            runner.progress.poll(runner.engine.running)
    return found.result()


def _start(stages: Callable[[Runner], Coroutine[Any, Any, T]], runner: Runner) -> Future[T]:
    """In a thread, as a notebook's own event loop occupies this one.

    After Ctrl-C it is not waited for, since it may be in a long download; with the engine closed, it starts nothing.
    """
    found = Future[T]()

    def run() -> None:
        try:
            with asyncio.Runner() as loop:
                # An error that stops the work fails every stage, and asyncio would print it again for each.
                loop.get_loop().set_exception_handler(lambda *_: None)
                outcome = loop.run(stages(runner))
            found.set_result(outcome)
        except BaseException as error:
            found.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return found
