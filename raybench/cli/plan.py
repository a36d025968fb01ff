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

from raybench.config.settings import Gpu
from raybench.engine.client import Engine
from raybench.engine.messages import Outcome
from raybench.engine.preflight import preflight
from raybench.engine.progress import Lane, Probe, Progress, ProgressItem
from raybench.engine.runner import Runner, TaskError, together
from raybench.engine.target import choose_target
from raybench.engine.timing import Timing
from raybench.engine.workflow import Workflow, run_workflow
from raybench.errors import IncompleteError
from raybench.hardware.machine import Hardware, this_machine
from raybench.pipeline.masking import predicted_masks
from raybench.pipeline.setup import SweepSetup, set_up
from raybench.results.output import Output
from raybench.storage.pack import Pack
from raybench.storage.store import Json
from raybench.storage.task import Task
from raybench.study.files import find_study, read_study

PER_TASK = 0.1
"""The seconds that Ray and the store add to each task."""


@dataclass(frozen=True)
class Plan:
    stages: pd.DataFrame
    """For each `stage`: its `tasks`, how many are `stored`, and the `seconds` of work in the others."""
    seconds: float
    """From the sweep's start to its end, on this machine."""
    hardware: str | None
    """None if there is nothing to train."""

    def __rich__(self) -> RenderableType:
        table = Table("stage", box=box.SIMPLE_HEAD, pad_edge=False)
        for heading in ("units", "stored", "work left"):
            table.add_column(heading, justify="right")
        for stage, tasks, stored, seconds in self.stages.itertuples(index=False):
            table.add_row(Text(stage), f"{tasks:,}", f"{stored:,}", _clock(seconds))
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
    given, target = read_study(study, data, overrides), choose_target(local, cluster, address)
    with set_up(given, find_study(study, data), target, out, "Planning", quiet) as start:
        items, output, masking = list[ProgressItem](), start.output, start.masking()
        facts = _rehearse(masking, output, items) if masking else None
        drawn = predicted_masks(masking, facts, start.inputs, output) if masking and facts else None
        _, experiment = (_unmasked(start) if masking and not drawn else start).prepared(drawn)
        _rehearse(experiment, output, items)
        planned = _timed(items, [experiment, *filter(None, [masking])], output, start.progress)
    Console(quiet=quiet).print(planned)
    return planned


class _Idle:
    """An engine that runs nothing, so that the stages get as far as the store takes them."""

    running = ()

    def submit(self, task: Task, name: str = "") -> Future[Outcome]:
        future = Future[Outcome]()
        future.set_result(Outcome(task.key, error="it is not stored"))
        return future

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def _rehearse(work: Workflow[Any], output: Output, items: list[ProgressItem]) -> Any:
    """Add the tasks of `work` to `items`, and return what it finds, if anything."""
    silent, found = Progress(output.store, Console(quiet=True)), None
    with suppress(IncompleteError):
        found = run_workflow(work, output.store, _Idle(), silent)
    items += silent.items
    return found


def _unmasked(start: SweepSetup) -> SweepSetup:
    """The same amount of work on whole images, for while there are no masks."""
    study = start.study
    scenarios = {name: scenario.model_copy(update={"view": None}) for name, scenario in study.scenarios.items()}
    data = study.data.model_copy(update={"view": "full"})
    return replace(start, study=study.model_copy(update={"data": data, "scenarios": scenarios}))


@dataclass(frozen=True)
class _Timings:
    """The work of timing each probe. It is checked as the real work would be."""

    probes: Sequence[Probe]
    real: Sequence[Workflow[Any]]
    packs: list[Pack]
    weights: list[Path]

    @property
    def gpu(self) -> Gpu:
        return self.real[0].gpu

    @property
    def tracking(self) -> tuple[()]:
        return ()

    def check(self, hardware: Hardware) -> int:
        return max(work.check(hardware) for work in self.real)

    async def run(self, runner: Runner) -> list[Json]:
        tasks = [Timing(probe.task, uuid4().hex) for probe in self.probes]
        items = [runner.progress.expect("Time a few steps", probe.task.stage, 0) for probe in self.probes]
        try:
            return await together(map(runner.result, tasks, items))
        except TaskError as error:
            raise IncompleteError(f"timing failed, at {error}") from None


def _timed(items: list[ProgressItem], real: list[Workflow[Any]], output: Output, progress: Progress) -> Plan:
    left, store = [item for item in items if not item.stored], output.local_store
    costs, seconds, setup = dict.fromkeys(items, 0.0), 0.0, None
    if left:
        probes = {item.probe.task.key: item.probe for item in left if item.probe}
        work, start = _Timings(list(probes.values()), real, [], []), time.perf_counter()
        setup = preflight(work, store, this_machine)
        timings = dict(zip(probes, run_workflow(work, store, Engine(lambda: setup, output.log), progress), strict=True))
        measuring = setup.duration(sum(timing["took"] for timing in timings.values()), 0, 0)
        starting = time.perf_counter() - start - measuring
        costs |= {item: _cost(item, timings) for item in left}
        lanes = {lane: sum(costs[item] for item in left if item.lane == lane) for lane in get_args(Lane)}
        seconds = max(0, starting) + setup.duration(**lanes)
    rows = pd.DataFrame(
        {"stage": item.stage, "units": 1, "stored": item.stored, "seconds": costs[item]} for item in items
    )
    return Plan(rows.groupby("stage", sort=False, as_index=False).sum(), seconds, str(setup) if setup else None)


def _cost(item: ProgressItem, timings: dict[str, Json]) -> float:
    if item.probe is None:
        return PER_TASK
    timing = timings[item.probe.task.key]
    return float(PER_TASK + timing["setup"] + timing["seconds"] * item.images / item.probe.images)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


main = plan
