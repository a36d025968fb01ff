"""What a sweep would run, what is stored already, and how long the rest should take."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, get_args
from uuid import uuid4

import pandas as pd
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from raybench.data.pack import Pack
from raybench.engine.client import Engine
from raybench.engine.messages import Outcome
from raybench.engine.preflight import preflight
from raybench.errors import IncompleteError
from raybench.machine import Hardware, this_machine
from raybench.opening import Opened, opened
from raybench.output import Output
from raybench.segment.masking import drawn_by
from raybench.settings import Gpu
from raybench.store import Facts
from raybench.study.files import read_study
from raybench.unit import Unit
from raybench.work.conduct import Work, conduct
from raybench.work.progress import Lane, Probe, Progress, Task
from raybench.work.runner import Runner, UnitError, together
from raybench.work.timing import Timing
from raybench.work.venue import choose_venue

PER_UNIT = 0.1
"""The seconds that Ray and the store add to each unit."""


@dataclass(frozen=True)
class Plan:
    stages: pd.DataFrame
    """For each `stage`: its `units`, how many are `stored`, and the `seconds` of work in the others."""
    seconds: float
    """From the sweep's start to its end, on this machine."""
    hardware: str | None
    """None if there is nothing to train."""

    def __rich__(self) -> RenderableType:
        table = Table("stage", box=box.SIMPLE_HEAD, pad_edge=False)
        for heading in ("units", "stored", "work left"):
            table.add_column(heading, justify="right")
        for stage, units, stored, seconds in self.stages.itertuples(index=False):
            table.add_row(Text(stage), f"{units:,}", f"{stored:,}", _clock(seconds))
        if self.hardware is None:
            return Group(table, "Everything is stored. A sweep would only write the tables and the report.")
        return Group(
            table, Text(f"About {_clock(self.seconds)} on this machine ({self.hardware}), if nothing stops early.")
        )


def plan(
    study: str | Path | None = None,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    local: bool = False,
    cluster: str | Path | None = None,
    address: str | None = None,
    quiet: bool = False,
) -> Plan:
    """Plan the sweep with these arguments. The images are prepared in `out`, where that sweep will find them."""
    given, venue = read_study(study, data, overrides), choose_venue(local, cluster, address)
    with opened(given, venue, out, "Planning", quiet) as start:
        tasks, output, masking = list[Task](), start.output, start.masking()
        facts = _rehearse(masking, output, tasks) if masking else None
        drawn = drawn_by(masking, facts, start.inputs, output) if masking and facts else None
        _, experiment = (_unmasked(start) if masking and not drawn else start).prepared(drawn)
        _rehearse(experiment, output, tasks)
        planned = _timed(tasks, [experiment, *filter(None, [masking])], output, start.progress)
    Console(quiet=quiet).print(planned)
    return planned


class _Idle:
    """An engine that runs nothing, so that the stages get as far as the store takes them."""

    running = ()

    def submit(self, unit: Unit) -> Future[Outcome]:
        future = Future[Outcome]()
        future.set_result(Outcome(unit.key, error="it is not stored"))
        return future

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def _rehearse(work: Work[Any], output: Output, tasks: list[Task]) -> Any:
    """Add the tasks of `work` to `tasks`, and return what it finds, if anything."""
    silent, found = Progress(output.store, Console(quiet=True)), None
    with suppress(IncompleteError):
        found = conduct(work, output.store, _Idle(), silent)
    tasks += silent.tasks
    return found


def _unmasked(start: Opened) -> Opened:
    """The same amount of work on whole images, for while there are no masks."""
    study = start.study
    scenarios = {name: scenario.model_copy(update={"view": None}) for name, scenario in study.scenarios.items()}
    data = study.data.model_copy(update={"view": "full"})
    return replace(start, study=study.model_copy(update={"data": data, "scenarios": scenarios}))


@dataclass(frozen=True)
class _Timings:
    """The work of timing each probe. It is checked as the real work would be."""

    probes: Sequence[Probe]
    real: Sequence[Work[Any]]
    packs: list[Pack]
    weights: list[Path]

    @property
    def gpu(self) -> Gpu:
        return self.real[0].gpu

    def check(self, hardware: Hardware) -> int:
        return max(work.check(hardware) for work in self.real)

    async def run(self, runner: Runner) -> list[Facts]:
        units = [Timing(probe.unit, uuid4().hex) for probe in self.probes]
        tasks = [runner.progress.expect("Time a few steps", probe.unit.stage, 0) for probe in self.probes]
        try:
            return await together(map(runner.result, units, tasks))
        except UnitError as error:
            raise IncompleteError(f"timing failed, at {error}") from None


def _timed(tasks: list[Task], real: list[Work[Any]], output: Output, progress: Progress) -> Plan:
    left, store = [task for task in tasks if not task.stored], output.local_store
    costs, seconds, setup = dict.fromkeys(tasks, 0.0), 0.0, None
    if left:
        probes = {task.probe.unit.key: task.probe for task in left if task.probe}
        work, start = _Timings(list(probes.values()), real, [], []), time.perf_counter()
        setup = preflight(work, store, this_machine)
        timings = dict(zip(probes, conduct(work, store, Engine(lambda: setup, output.log), progress), strict=True))
        measuring = setup.duration(sum(timing["took"] for timing in timings.values()), 0, 0)
        starting = time.perf_counter() - start - measuring
        costs |= {task: _cost(task, timings) for task in left}
        lanes = {lane: sum(costs[task] for task in left if task.lane == lane) for lane in get_args(Lane)}
        seconds = max(0, starting) + setup.duration(**lanes)
    rows = pd.DataFrame(
        {"stage": task.stage, "units": 1, "stored": task.stored, "seconds": costs[task]} for task in tasks
    )
    return Plan(rows.groupby("stage", sort=False, as_index=False).sum(), seconds, str(setup) if setup else None)


def _cost(task: Task, timings: dict[str, Facts]) -> float:
    if task.probe is None:
        return PER_UNIT
    timing = timings[task.probe.unit.key]
    return float(PER_UNIT + timing["setup"] + timing["seconds"] * task.images / task.probe.images)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
