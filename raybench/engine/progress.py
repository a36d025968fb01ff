"""One display for a whole sweep: a bar per stage, and the time that is left."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.prompt import Confirm
from rich.table import Table
from rich.text import Text

from raybench.engine.estimate import ProgressItem, duration, seconds_left
from raybench.engine.messages import EngineSetup
from raybench.engine.timing import Pace
from raybench.storage.store import SCRATCH, Json, Store
from raybench.storage.task import NOTICES, Cost, Task, Timer


class Progress:
    def __init__(self, store: Store, console: Console) -> None:
        self.store, self.console = store, console
        self.items: list[ProgressItem] = []
        self.paces: dict[tuple[Hashable, ...], Pace] = {}
        self.setup: EngineSetup | None = None
        self._by_key: dict[str, ProgressItem] = {}
        self._expected: dict[tuple[str, str], list[ProgressItem]] = defaultdict(list)
        self._mirrored: Json | None = None
        self._said: list[str] = []
        self._estimate_due = False
        self._start = time.monotonic()
        self._lines = Timer(30)
        self._live = Live(
            console=console, get_renderable=lambda: render(self.snapshot()), refresh_per_second=1, transient=True
        )

    def say(self, line: str) -> None:
        self._said.append(line)
        self.console.print(Text(line), soft_wrap=True)

    def runs_on(self, setup: EngineSetup) -> EngineSetup:
        self.setup = setup
        self.say(f"Training on {setup}.")
        if self._estimate_due:
            self.say_estimate()
        return setup

    def say_estimate(self) -> None:
        """Now, or once the hardware is known: timings that `plan` has stored come before any engine starts."""
        self._estimate_due = self.setup is None
        if left := self.seconds_left():
            self.say(f"This should take about {clock(left)}, if nothing stops early.")

    def expect(self, items: Collection[ProgressItem]) -> None:
        """Show the tasks of a dry run."""
        self.items += items
        for item in items:
            if item.task and item.done:
                self._by_key[item.task.key] = item
            elif item.task:
                self._expected[item.stage, item.task.stage].append(item)

    def item(self, task: Task, stage: str, name: str) -> ProgressItem:
        """The item of a real task. It takes over the most similar one that was expected, whose inputs were guesses."""
        if task.key not in self._by_key:
            cost, expected = task.cost(), self._expected[stage, task.stage]
            if expected:
                expected.remove(item := max(expected, key=lambda each: (each.name == name, each.cost == cost)))
                item.name, item.task, item.cost = name, task, cost
            else:
                self.items.append(item := ProgressItem(stage, name, task, cost))
            self._by_key[task.key] = item
        return self._by_key[task.key]

    def cancel(self, names: Collection[str]) -> None:
        """Stop expecting the tasks with these names."""
        for expected in self._expected.values():
            for item in [item for item in expected if item.name in names]:
                expected.remove(item)
                self.items.remove(item)

    def counter(self, stage: str, total: int) -> Callable[[int], None]:
        """A bar for work done in this process, and the function that advances it."""
        self.items.append(item := ProgressItem(stage, stage, None, Cost()))

        def advance(count: int) -> None:
            item.done = (round(item.done * total) + count) / total

        return advance

    def poll(self, running: Collection[str]) -> None:
        """Read how far running tasks have come. Where there is no terminal, print a line now and then."""
        for line in self.store.record(NOTICES) or ():
            if line not in self._said:
                self.say(line)
        for item in list(self.items):
            key = item.task.key if item.task else None
            if key in running and (note := self.store.record(f"{SCRATCH}/{key}")) and item.done < 1:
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
        times = f"{clock(time.monotonic() - self._start)} elapsed"
        if left := self.seconds_left():
            times += f", about {clock(left)} left"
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
        left = seconds_left(list(self.items), self.paces)
        timed = any(seconds and item.cost.pace for item, seconds in left.items())
        return duration(left, self.setup) if self.setup and timed else None

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def render(snapshot: Json) -> RenderableType:
    bars = Table.grid(padding=(0, 2))
    for stage, done, count in snapshot["stages"]:
        bars.add_row(Text(stage), ProgressBar(1, done, width=36), count)
    return Group(bars, Text(snapshot["times"], "dim"))


def _done(items: list[ProgressItem]) -> tuple[float, str]:
    """The fraction that is done, and the same in words."""
    fraction = fmean([item.done for item in items], [item.cost.images or 1 for item in items])
    whole = len(items) == 1 or items[0].cost.lane == "generator"
    return fraction, f"{fraction:.0%}" if whole else f"{sum(item.done == 1 for item in items)}/{len(items)}"
