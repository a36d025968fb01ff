"""One display for a whole sweep: a bar per stage, and the time that is left."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.prompt import Confirm
from rich.table import Table
from rich.text import Text

from raybench.engine.messages import Setup
from raybench.store import SCRATCH, Facts, Store
from raybench.unit import Timer


@dataclass
class Task:
    """A unit that is expected, perhaps before its inputs are known."""

    stage: str
    name: str
    kind: str
    """Tasks of one kind take the same time per image."""
    images: float
    alongside: bool = False
    """Whether it runs beside the trials, as a generator does, rather than as one of them."""
    key: str | None = None
    done: float = 0
    seconds: float | None = None
    """How long all of it takes, once that has been measured."""


class Progress:
    def __init__(self, store: Store, console: Console) -> None:
        self.store, self.console = store, console
        self.tasks: list[Task] = []
        self._setup: Setup | None = None
        self._mirrored: Facts | None = None
        self._said: list[str] = []
        self._start = time.monotonic()
        self._lines = Timer(30)
        self._live = Live(
            console=console, get_renderable=lambda: drawn(self.snapshot()), refresh_per_second=1, transient=True
        )

    def say(self, line: str) -> None:
        self._said.append(line)
        self.console.print(Text(line), soft_wrap=True)

    def runs_on(self, setup: Setup) -> Setup:
        self._setup = setup
        self.say(f"Training on {setup}.")
        return setup

    def expect(self, stage: str, name: str, kind: str, images: float, alongside: bool = False) -> Task:
        self.tasks.append(task := Task(stage, name, kind, images, alongside))
        return task

    def counter(self, stage: str, total: int) -> Callable[[int], None]:
        """A bar for work done in this process, and the function that advances it."""
        task = self.expect(stage, stage, stage, 0, alongside=True)

        def advance(count: int) -> None:
            task.done = (round(task.done * total) + count) / total

        return advance

    def poll(self, running: Collection[str]) -> None:
        """Read how far running units have come. Where there is no terminal, print a line now and then."""
        for task in list(self.tasks):
            if task.key in running and (note := self.store.record(f"{SCRATCH}/{task.key}")) and task.done < 1:
                task.done, task.seconds = min(note["done"], 0.999), note["seconds"]
        if not self.console.is_terminal and self._lines.due():
            shown = self.snapshot()
            stages = ", ".join(f"{stage} {count}" for stage, _, count in shown["stages"])
            self.console.print(Text(f"{shown['times']}: {stages}"), soft_wrap=True)

    def snapshot(self) -> Facts:
        """What is shown, in a form that can be stored."""
        if self._mirrored:
            return self._mirrored
        stages: dict[str, list[Task]] = defaultdict(list)
        for task in list(self.tasks):
            stages[task.stage].append(task)
        bars = [[stage, fmean(task.done for task in tasks), _count(tasks)] for stage, tasks in stages.items()]
        elapsed, left = timedelta(seconds=round(time.monotonic() - self._start)), self.seconds_left()
        times = f"{elapsed} elapsed" + (f", about {timedelta(seconds=round(left))} left" if left else "")
        return {"stages": bars, "times": times, "said": self._said}

    def mirror(self, snapshot: Facts) -> None:
        """Show another process's progress in place of this one's."""
        for line in snapshot["said"][len(self._mirrored["said"]) if self._mirrored else 0 :]:
            self.say(line)
        self._mirrored = snapshot

    def confirm(self, question: str) -> bool:
        self._live.stop()
        answer = Confirm.ask(Text(question), default=False, console=Console(stderr=True))
        self.__enter__()
        return answer

    def seconds_left(self) -> float | None:
        """None until some of the work has been timed."""
        seconds: dict[str, float] = defaultdict(float)
        images: dict[str, float] = defaultdict(float)
        for task in list(self.tasks):
            if task.seconds is not None:
                for group in (task.kind, task.stage):  # an untimed kind is guessed from the rest of its stage
                    seconds[group] += task.seconds
                    images[group] += task.images
        trials = generators = 0.0
        timed = all(images[task.stage] for task in list(self.tasks) if task.images and task.alongside and task.done < 1)
        for task in list(self.tasks):
            if group := next((group for group in (task.kind, task.stage) if images[group]), ""):
                left = (1 - task.done) * task.images * seconds[group] / images[group]
                trials, generators = (trials, generators + left) if task.alongside else (trials + left, generators)
        return self._setup.duration(trials, generators) if self._setup and timed and trials + generators else None

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()


def drawn(snapshot: Facts) -> RenderableType:
    bars = Table.grid(padding=(0, 2))
    for stage, done, count in snapshot["stages"]:
        bars.add_row(Text(stage), ProgressBar(1, done, width=36), count)
    return Group(bars, Text(snapshot["times"], "dim"))


def _count(tasks: list[Task]) -> str:
    return f"{tasks[0].done:.0%}" if len(tasks) == 1 else f"{sum(task.done == 1 for task in tasks)}/{len(tasks)}"
