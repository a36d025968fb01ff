"""What a sweep would run, what is stored already, and how long the rest should take."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from raybench.data.prepare import prepare
from raybench.data.scanning import Masks
from raybench.engine.client import Engine
from raybench.engine.estimate import ProgressItem, duration, seconds_left
from raybench.engine.preflight import preflight
from raybench.engine.progress import Progress, clock
from raybench.engine.runner import Runner, TaskError
from raybench.engine.target import choose_target
from raybench.engine.timing import Timing
from raybench.engine.workflow import Workflow, dry_run, run_stages, time_probes
from raybench.errors import IncompleteError
from raybench.hardware.machine import this_machine
from raybench.pipeline.folder_sources import read_folder_sources
from raybench.pipeline.masking import masking_for, predicted_masks
from raybench.pipeline.setup import set_up
from raybench.pipeline.stages.experiment import Experiment
from raybench.results.output import Output
from raybench.study.design import Design
from raybench.study.files import find_study, read_study
from raybench.study.resolve import resolve
from raybench.study.schema import Study


@dataclass(frozen=True)
class Plan:
    stages: pd.DataFrame
    """For each `stage`: its tasks (`units`), how many are `stored`, and the `seconds` of work in the others."""
    seconds: float
    """From the sweep's start to its end, on this machine."""
    hardware: str | None
    """None if there is nothing to train."""

    def __rich__(self) -> RenderableType:
        table = Table("stage", box=box.SIMPLE_HEAD, pad_edge=False)
        for heading in ("tasks", "stored", "work left"):
            table.add_column(heading, justify="right")
        for stage, tasks, stored, seconds in self.stages.itertuples(index=False):
            table.add_row(Text(stage), f"{tasks:,}", f"{stored:,}", clock(seconds))
        if self.hardware is None:
            return Group(table, "Everything is stored. A sweep would only write the tables and the report.")
        return Group(
            table, Text(f"About {clock(self.seconds)} on this machine ({self.hardware}), if nothing stops early.")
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
    given = read_study(study, data, overrides)
    with set_up(
        given, find_study(study, data), choose_target(local, cluster, address), out, "Planning", quiet
    ) as setup:
        fitted, inputs, output, progress = setup.study, setup.inputs, setup.output, setup.progress
        store, masks, items = output.local_store, Masks(), list[ProgressItem]()
        if masking := masking_for(inputs, fitted, store, progress):
            segmenter, items = dry_run(masking, output.store)
            if all(item.done for item in items):
                masks = predicted_masks(masking, segmenter, inputs, output).masks
            else:
                fitted = _uncropped(fitted)
        dataset = prepare(inputs, fitted.data, Design(fitted).data_variants, masks, store, progress)
        resolved = resolve(fitted, dataset)
        folders = read_folder_sources(resolved, dataset, store, progress)
        experiment = Experiment(resolved.portable(), dataset.classes, dataset.splits, folders)
        items += dry_run(experiment, output.store)[1]
        planned = _timed(items, experiment, output, progress)
    Console(quiet=quiet).print(planned)
    return planned


def _uncropped(study: Study) -> Study:
    """The same amount of work on whole images, for while there are no masks."""
    scenarios = {name: scenario.model_copy(update={"view": None}) for name, scenario in study.scenarios.items()}
    return study.model_copy(update={"data": study.data.model_copy(update={"view": "full"}), "scenarios": scenarios})


def _timed(items: list[ProgressItem], work: Workflow[object], output: Output, progress: Progress) -> Plan:
    store, start = output.local_store, time.perf_counter()
    left, seconds, setup = dict[ProgressItem, float | None](), 0.0, None
    if not all(item.done for item in items):
        setup = preflight(work, store, this_machine)
        store.files.delete_folder(Timing.stage)
        try:
            run_stages(partial(time_probes, items), Runner(store, Engine(lambda: setup, output.log), progress))
        except TaskError as error:
            raise IncompleteError(f"timing failed, at {error}") from None
        timing = duration({item: item.seconds or 0 for item in progress.items if item.task}, setup) or 0
        starting = max(0, time.perf_counter() - start - timing)  # which a sweep needs as well
        left = seconds_left(items, progress.paces)
        seconds = starting + (duration(left, setup) or 0)
    rows = pd.DataFrame(
        {"stage": item.stage, "units": 1, "stored": item.done == 1, "seconds": left.get(item) or 0.0} for item in items
    )
    return Plan(rows.groupby("stage", sort=False, as_index=False).sum(), seconds, str(setup) if setup else None)


main = plan
