"""A whole study, from images to verdicts."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from raybench.data.folders import list_images
from raybench.data.phantoms import phantoms_in
from raybench.data.prepare import prepare
from raybench.data.settings import PHANTOMS
from raybench.engine.client import Engine
from raybench.errors import IncompleteError
from raybench.findings import Failure, Findings
from raybench.output import claimed, results_folder
from raybench.preflight import preflight
from raybench.progress import Progress
from raybench.publish import publish
from raybench.report.terminal import summary
from raybench.reporter import report
from raybench.results import Results
from raybench.runner import Runner, settled
from raybench.stages import Stages
from raybench.store import Store
from raybench.study.files import read_study
from raybench.study.resolve import resolve


def sweep(
    study: str | Path | None = None,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Results:
    """Run whatever a study still needs, write its tables and report to `out`, and return them.

    `study` is a file or a preset's name, and `overrides` maps dotted keys, such as `train.epochs`, to values.
    Raises `InputError` before any training if the study cannot work, and `IncompleteError` after writing
    the results if some of its work failed.
    """
    given = read_study(study, data, overrides)
    folder = results_folder(out, given.name)
    store = Store(str(folder / "store"))
    listing = None if given.data.path == PHANTOMS else list_images(Path(given.data.path), ignore=folder)

    with claimed(folder), Progress(store, Console(stderr=True, quiet=quiet)) as progress:
        progress.say(f"Running '{given.name}' on this machine. Data: {given.data.path}. Results: {folder}")
        listing = listing or list_images(phantoms_in(folder))
        dataset = prepare(listing, given.data, store, progress)
        resolved = resolve(given, dataset)
        engine = Engine(lambda: progress.runs_on(preflight(resolved, dataset, store)), folder / "ray.log")
        # In a thread, as a notebook's own event loop occupies this one. Leaving the engine ends that thread.
        with ThreadPoolExecutor(1) as thread, engine:
            work = thread.submit(asyncio.run, _conduct(Stages(resolved, dataset, Runner(store, engine, progress))))
            while wait([work], timeout=1).not_done:
                progress.poll()
        publish(work.result(), resolved, dataset, store, folder)
        results = report(folder)
        if results.failures.empty:
            store.clear_scratch()

    Console(quiet=quiet).print(summary(results), Text(f"\nReport: {folder / 'report.html'}"))
    if not results.failures.empty:
        raise IncompleteError(f"some work failed; see {folder / 'ray.log'}. The same command tries it again.")
    return results


async def _conduct(stages: Stages) -> Findings:
    """Start everything at once. Each run waits only for the sources of its own scenario."""
    study = stages.study
    stages.choices = {name: asyncio.create_task(stages.fit(name)) for name in study.used_sources}
    runs = {
        (model.title, scenario, seed): asyncio.create_task(stages.run(model, scenario, seed))
        for model in study.models
        for scenario in study.scenarios
        for seed in range(study.seeds)
    }
    pictures = {name: asyncio.create_task(stages.examples(name)) for name in study.used_sources}

    (choices, _), (trained, lost_runs), (examples, lost_pictures) = await asyncio.gather(
        settled(stages.choices), settled(runs), settled(pictures)
    )
    failures = [Failure(error, model, scenario) for (model, scenario, _), error in lost_runs.items()]
    failures += [Failure(error) for name, error in lost_pictures.items() if name in choices]
    return Findings(choices, list(trained.values()), examples, failures)
