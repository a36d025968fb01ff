"""Getting a task's result: from the store if it is there, else from the engine."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Collection, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

from raybench.engine.messages import Outcome
from raybench.engine.progress import Progress
from raybench.storage.store import Store
from raybench.storage.task import Task

K = TypeVar("K")
T = TypeVar("T")


class Executor(Protocol):
    @property
    def running(self) -> Collection[str]:
        """The keys of the tasks that have started and not ended."""

    def submit(self, task: Task, name: str) -> Future[Outcome]: ...

    def __enter__(self) -> Self: ...

    def __exit__(self, kind: type[BaseException] | None, /, *_: object) -> None:
        """Stop working, and fail whatever still waits."""


class TaskError(Exception):
    """A task failed, and with it everything that waits for it."""

    def __init__(self, stage: str, name: str, error: str) -> None:
        super().__init__(f"{name}: {error}")
        self.stage, self.name, self.error = stage, name, error


@dataclass
class Runner:
    store: Store
    engine: Executor
    progress: Progress

    async def result(self, task: Task[T], stage: str, name: str) -> T:
        """`stage` is the progress bar that it counts in, and `name` says which task it is."""
        item, result = self.progress.item(task, stage, name), task.result(self.store)
        if result is None:
            outcome = await asyncio.wrap_future(self.engine.submit(task, name))
            item.done, item.seconds = 1, None if outcome.error else outcome.seconds
            if outcome.error or (result := task.result(self.store)) is None:
                raise TaskError(task.stage, name, outcome.error or "it stored no result")
        item.done = 1
        return result

    async def stored(self, key: str, maker: asyncio.Future[Any]) -> None:
        """Wait for an entry that `maker` stores along its way."""
        while not self.store.has(key) and not maker.done():
            await asyncio.wait([maker], timeout=1)
        if not self.store.has(key):
            await maker


class DryRunner(Runner):
    """Runs nothing: a task that is not stored gets its placeholder, so that the work goes on to name all its tasks."""

    def __init__(self, store: Store, progress: Progress) -> None:
        self.store, self.progress = store, progress

    async def result(self, task: Task[T], stage: str, name: str) -> T:
        result = task.result(self.store)
        self.progress.item(task, stage, name).done = int(result is not None)
        return task.placeholder() if result is None else result


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """All results. If one piece fails, the others are still finished and stored before its error is raised."""
    results = []
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results


async def settled(work: Mapping[K, asyncio.Task[T]]) -> tuple[dict[K, T], dict[K, TaskError]]:
    """The results of the work that succeeded, and the errors of the tasks that the rest failed on."""
    await asyncio.gather(*work.values(), return_exceptions=True)
    failed = {name: error for name, each in work.items() if isinstance(error := each.exception(), TaskError)}
    return {name: each.result() for name, each in work.items() if name not in failed}, failed
