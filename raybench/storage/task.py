"""A task: a frozen description of its inputs, and a method that computes and stores its result."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, get_args

import numpy as np
from pydantic import TypeAdapter
from typing_extensions import TypeVar

from raybench.storage.store import SCRATCH, Json, Store, make_key

if TYPE_CHECKING:
    from torch import Tensor

    from raybench.hardware.device import Device

R = TypeVar("R", default=Any)
NOTICES = f"{SCRATCH}/notices"
"""The record whose keys are the lines that tasks have for the user."""
INFERENCE = 1 / 3
"""What a forward pass costs, as a fraction of a training step."""


@dataclass(frozen=True)
class Done:
    """The result of a task that stores only arrays or weights."""


@dataclass(frozen=True)
class Cost:
    """How much work a task is. The default is too little to count."""

    images: float = 0
    pace: tuple[Hashable, ...] = ()
    """Tasks with equal values take the same time per image. The first item names the kind of work."""
    lane: Literal["trial", "generator", "after"] = "trial"
    """Generators train beside the trials, and some trials can only run after them."""


@dataclass(frozen=True)
class Task(ABC, Generic[R]):
    """Its result, a dataclass `R`, is stored as JSON under its key."""

    stage: ClassVar[str]
    """Its folder in the store."""
    version: ClassVar[int] = 1
    """Raise this when a change of code changes the stage's results."""
    priority: ClassVar[int] = 1
    """Higher goes first. Work that nothing long waits for has 0."""

    @abstractmethod
    def inputs(self) -> Json:
        """All that its result depends on. The names are part of the stored format, and outlive any renaming."""

    @abstractmethod
    def run(self, context: TaskContext) -> None:
        """Do the work, and `save` it."""

    @cached_property
    def key(self) -> str:
        return make_key(self.stage, [self.version, self.inputs()])

    def keyed(self) -> str:
        return self.key

    def save(
        self,
        context: TaskContext,
        result: R,
        arrays: Mapping[str, np.ndarray] | None = None,
        weights: Mapping[str, Tensor] | None = None,
    ) -> None:
        context.store.write(self.key, asdict(result), arrays, weights)  # type: ignore[call-overload]

    def result(self, store: Store) -> R | None:
        """None until it has finished."""
        return self.parsed(store.find(self.key))

    def parsed(self, stored: Json | None) -> R | None:
        return None if stored is None else _result_type(type(self)).validate_python(stored)

    def placeholder(self) -> R:
        """Stands in for its result in a dry run: by default, the result type's default values."""
        return _result_type(type(self)).validate_python({})  # type: ignore[no-any-return]

    def cost(self) -> Cost:
        return Cost()

    def probe(self) -> Task:
        """A task of the same pace that depends on no other, so that its first steps can be timed at once."""
        return self

    def parameters(self) -> dict[str, str | float]:
        """The settings that Ray's dashboard and experiment trackers show. They name no file or patient."""
        return {}

    def scores(self, store: Store) -> list[dict[str, float]]:
        """What the finished task measured, for the same displays: an item for each epoch, or just one."""
        return []


@cache
def _result_type(task: Any) -> TypeAdapter[Any]:
    """The `R` that a task's class was declared with."""
    return TypeAdapter(get_args(task.__orig_bases__[0])[0])  # inherited by its subclasses


@dataclass(frozen=True)
class ParallelTask(Task[R]):
    """A task that several processes run together, joined by `torch.distributed`."""

    @abstractmethod
    def workers(self, gpus: int) -> int:
        """How many processes it wants, given the number of GPUs."""


@dataclass
class Timer:
    """Says when something that is done every so many seconds is due again."""

    interval: float
    last: float = field(default_factory=time.monotonic)

    def due(self) -> bool:
        if time.monotonic() - self.last < self.interval:
            return False
        self.last = time.monotonic()
        return True


@dataclass
class TaskContext:
    """What a task is given to run with."""

    store: Store
    device: Device
    rank: int = 0
    size: int = 1
    cores: int = 1
    """Its part of the node's cores."""
    checkpoints: Timer = field(default_factory=lambda: Timer(60))
    _notes: Timer = field(default_factory=lambda: Timer(3))
    _first: tuple[float, float] | None = None

    def say(self, line: str) -> None:
        """Have the terminal show `line`, once however many tasks say it."""
        said = self.store.record(NOTICES) or {}
        if line not in said:
            self.store.keep_record(NOTICES, said | {line: True})

    def report(self, task: Task, done: float) -> None:
        """Let the progress display know what fraction of `task` is done, and how fast that is growing."""
        self._first = self._first or (done, time.monotonic())
        if self.rank == 0 and done > self._first[0] and self._notes.due():
            seconds = (time.monotonic() - self._first[1]) / (done - self._first[0])
            self.store.keep_record(f"{SCRATCH}/{task.key}", {"done": done, "seconds": seconds})
