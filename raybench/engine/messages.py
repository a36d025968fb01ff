"""What a sweep and its engine say to each other: first a `Setup`, then units, each answered by an `Outcome`."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from raybench.settings import Gpu
from raybench.store import Store


@dataclass(frozen=True)
class Setup:
    store: Store
    cores: int
    gpus: int
    trials_per_device: int
    """How many trials share each GPU, or else the CPU."""
    gpu: Gpu

    @property
    def generator_threads(self) -> int:
        """On a CPU, generators take half the cores, and leave the rest to the work that does not need them."""
        return 1 if self.gpus else max(1, self.cores // 2)

    def duration(self, trials: float, generators: float) -> float:
        """The seconds that this machine needs for so many seconds of trials and of generator training."""
        if self.gpus:
            return trials / (self.gpus * self.trials_per_device) + generators
        shared = (trials + generators * self.generator_threads) / self.cores
        return max(generators, trials / self.trials_per_device, shared)

    def __str__(self) -> str:
        if self.gpus:
            return f"{self.gpus} GPU{'s' * (self.gpus > 1)} (trials at a time on each: {self.trials_per_device})"
        return f"the CPU (trials at a time: {self.trials_per_device})"


@dataclass(frozen=True)
class Outcome:
    key: str
    seconds: float = 0
    error: str | None = None
    kind: str | None = None
    """The class of the exception behind `error`."""

    @staticmethod
    def of(key: str, error: BaseException) -> Outcome:
        summary = str(error).strip().partition("\n")[0]
        return Outcome(key, error=summary or type(error).__name__, kind=type(error).__name__)


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def received(pipe: IO[bytes]) -> Iterator[Any]:
    """The messages from the other process, until it closes the pipe or dies."""
    while True:
        try:
            yield pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            return
