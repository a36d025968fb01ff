"""Getting a task's result: from the store if it is there, else from the engine."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Collection, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

from raybench.engine.messages import Outcome
from raybench.engine.progress import Progress, ProgressItem
from raybench.storage.store import Json, Store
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


@dataclass(frozen=True)
class Runner:
    store: Store
    engine: Executor
    progress: Progress

    async def result(self, task: Task, item: ProgressItem) -> Json:
        facts = task.result(self.store)
        item.stored = facts is not None
        if facts is None:
            item.key = task.key
            outcome = await asyncio.wrap_future(self.engine.submit(task, item.name))
            item.done, item.seconds = 1, None if outcome.error else outcome.seconds
            if outcome.error or (facts := task.result(self.store)) is None:
                raise TaskError(task.stage, item.name, outcome.error or "it stored no result")
        item.done = 1
        return facts

    async def stored(self, key: str, maker: asyncio.Future[Any]) -> None:
        """Wait for an entry that `maker` stores along its way."""
        while not self.store.has(key) and not maker.done():
            await asyncio.wait([maker], timeout=1)
        if not self.store.has(key):
            await maker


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
    failed = {name: error for name, item in work.items() if isinstance(error := item.exception(), TaskError)}
    return {name: item.result() for name, item in work.items() if name not in failed}, failed
