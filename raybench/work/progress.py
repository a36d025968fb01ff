"""One display for a whole sweep: a bar per stage, and the time that is left."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean
from typing import Literal, Self, get_args

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.prompt import Confirm
from rich.table import Table
from rich.text import Text

from raybench.engine.messages import Setup
from raybench.store import SCRATCH, Facts, Store
from raybench.unit import Timer, Unit

INFERENCE = 1 / 3
"""What an image costs a network that only looks at it, beside one that learns from it."""
Lane = Literal["trial", "generator", "after"]
"""A generator runs beside the trials, and some of those can only come after it."""


@dataclass(frozen=True)
class Probe:
    """A unit that can run at once, and whose first steps show the pace of some tasks."""

    unit: Unit
    images: float
    """Its size, in the measure of those tasks."""


@dataclass(eq=False)
class Task:
    """A unit that is expected, perhaps before its inputs are known."""

    stage: str
    name: str
    images: float
    """Its size. Tasks with one probe take the same time per image."""
    probe: Probe | None = None
    lane: Lane = "trial"
    stored: bool = False
    """Whether it was done before."""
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

    def expect(self, stage: str, name: str, images: float, probe: Probe | None = None, lane: Lane = "trial") -> Task:
        self.tasks.append(task := Task(stage, name, images, probe, lane))
        return task

    def split(self, task: Task, images: float) -> Task:
        """Make a part of `task` a task of its own."""
        task.images = max(0, task.images - images)
        if not task.images:
            self.forget([task])
        return self.expect(task.stage, task.name, images, task.probe, task.lane)

    def forget(self, tasks: Collection[Task]) -> None:
        self.tasks = [task for task in self.tasks if task not in tasks]

    def counter(self, stage: str, total: int) -> Callable[[int], None]:
        """A bar for work done in this process, and the function that advances it."""
        task = self.expect(stage, stage, 0)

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
        bars = [[stage, *_done(tasks)] for stage, tasks in stages.items()]
        elapsed, left = timedelta(seconds=round(time.monotonic() - self._start)), self.seconds_left()
        times = f"{elapsed} elapsed" + (f", about {timedelta(seconds=round(left))} left" if left else "")
        return {"stages": bars, "times": times, "said": self._said}

    def mirror(self, snapshot: Facts) -> None:
        """Show another process's progress in place of this one's."""
        before = self._mirrored["said"] if self._mirrored and self._mirrored["job"] == snapshot["job"] else []
        for line in snapshot["said"][len(before) :]:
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
        tasks = {task: (task.probe.unit.key, task.probe.unit.stage) for task in self.tasks if task.probe}
        for task, groups in tasks.items():
            for group in groups if task.seconds is not None else ():  # an untimed probe is guessed from its like
                seconds[group] += task.seconds or 0
                images[group] += task.images
        left = dict.fromkeys(get_args(Lane), 0.0)
        for task, groups in tasks.items():
            if group := next((group for group in groups if images[group]), ""):
                left[task.lane] += (1 - task.done) * task.images * seconds[group] / images[group]
            elif task.lane == "generator" and task.done < 1:
                return None
        return self._setup.duration(**left) if self._setup and any(left.values()) else None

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


def _done(tasks: list[Task]) -> tuple[float, str]:
    """The share, and in words. A generator's tasks are the parts of one training."""
    share = fmean([task.done for task in tasks], [task.images or 1 for task in tasks])
    whole = len(tasks) == 1 or tasks[0].lane == "generator"
    return share, f"{share:.0%}" if whole else f"{sum(task.done == 1 for task in tasks)}/{len(tasks)}"
