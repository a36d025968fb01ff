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

from raybench.engine.messages import EngineSetup
from raybench.storage.store import SCRATCH, Json, Store
from raybench.storage.task import Task, Timer

INFERENCE = 1 / 3
"""What an image costs a network that only looks at it, beside one that learns from it."""
Lane = Literal["trial", "generator", "after"]
"""A generator runs beside the trials, and some of those can only come after it."""


@dataclass(frozen=True)
class Probe:
    """A task that can run at once, and whose first steps show the pace of some tasks."""

    task: Task
    images: float
    """Its size, in the measure of those tasks."""


@dataclass(eq=False)
class ProgressItem:
    """A task that is expected, perhaps before its inputs are known."""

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
        self.items: list[ProgressItem] = []
        self._setup: EngineSetup | None = None
        self._mirrored: Json | None = None
        self._said: list[str] = []
        self._start = time.monotonic()
        self._lines = Timer(30)
        self._live = Live(
            console=console, get_renderable=lambda: drawn(self.snapshot()), refresh_per_second=1, transient=True
        )

    def say(self, line: str) -> None:
        self._said.append(line)
        self.console.print(Text(line), soft_wrap=True)

    def runs_on(self, setup: EngineSetup) -> EngineSetup:
        self._setup = setup
        self.say(f"Training on {setup}.")
        return setup

    def expect(
        self, stage: str, name: str, images: float, probe: Probe | None = None, lane: Lane = "trial"
    ) -> ProgressItem:
        self.items.append(item := ProgressItem(stage, name, images, probe, lane))
        return item

    def split(self, item: ProgressItem, images: float) -> ProgressItem:
        """Make a part of `item` a task of its own."""
        item.images = max(0, item.images - images)
        if not item.images:
            self.forget([item])
        return self.expect(item.stage, item.name, images, item.probe, item.lane)

    def forget(self, items: Collection[ProgressItem]) -> None:
        self.items = [item for item in self.items if item not in items]

    def counter(self, stage: str, total: int) -> Callable[[int], None]:
        """A bar for work done in this process, and the function that advances it."""
        item = self.expect(stage, stage, 0)

        def advance(count: int) -> None:
            item.done = (round(item.done * total) + count) / total

        return advance

    def poll(self, running: Collection[str]) -> None:
        """Read how far running tasks have come. Where there is no terminal, print a line now and then."""
        for item in list(self.items):
            if item.key in running and (note := self.store.record(f"{SCRATCH}/{item.key}")) and item.done < 1:
                item.done, item.seconds = min(note["done"], 0.999), note["seconds"]
        if not self.console.is_terminal and self._lines.due():
            shown = self.snapshot()
            stages = ", ".join(f"{stage} {count}" for stage, _, count in shown["stages"])
            self.console.print(Text(f"{shown['times']}: {stages}"), soft_wrap=True)

    def snapshot(self) -> Json:
        """What is shown, in a form that can be stored."""
        if self._mirrored:
            return self._mirrored
        stages: dict[str, list[ProgressItem]] = defaultdict(list)
        for item in list(self.items):
            stages[item.stage].append(item)
        bars = [[stage, *_done(items)] for stage, items in stages.items()]
        elapsed, left = timedelta(seconds=round(time.monotonic() - self._start)), self.seconds_left()
        times = f"{elapsed} elapsed" + (f", about {timedelta(seconds=round(left))} left" if left else "")
        return {"stages": bars, "times": times, "said": self._said}

    def mirror(self, snapshot: Json) -> None:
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
        items = {item: (item.probe.task.key, item.probe.task.stage) for item in self.items if item.probe}
        for item, groups in items.items():
            for group in groups if item.seconds is not None else ():  # an untimed probe is guessed from its like
                seconds[group] += item.seconds or 0
                images[group] += item.images
        left = dict.fromkeys(get_args(Lane), 0.0)
        for item, groups in items.items():
            if group := next((group for group in groups if images[group]), ""):
                left[item.lane] += (1 - item.done) * item.images * seconds[group] / images[group]
            elif item.lane == "generator" and item.done < 1:
                return None
        return self._setup.duration(**left) if self._setup and any(left.values()) else None

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()


def drawn(snapshot: Json) -> RenderableType:
    bars = Table.grid(padding=(0, 2))
    for stage, done, count in snapshot["stages"]:
        bars.add_row(Text(stage), ProgressBar(1, done, width=36), count)
    return Group(bars, Text(snapshot["times"], "dim"))


def _done(items: list[ProgressItem]) -> tuple[float, str]:
    """The share, and in words. A generator's tasks are the parts of one training."""
    share = fmean([item.done for item in items], [item.images or 1 for item in items])
    whole = len(items) == 1 or items[0].lane == "generator"
    return share, f"{share:.0%}" if whole else f"{sum(item.done == 1 for item in items)}/{len(items)}"
