"""A whole study, from images to verdicts."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from raybench.conduct import conduct
from raybench.data.folders import list_images
from raybench.data.phantoms import phantoms_in
from raybench.data.prepare import Dataset, prepare
from raybench.data.settings import PHANTOMS
from raybench.engine.client import Engine
from raybench.engine.jobs import JobEngine
from raybench.errors import IncompleteError
from raybench.findings import Findings
from raybench.machine import this_machine
from raybench.output import Output
from raybench.preflight import preflight
from raybench.progress import Progress
from raybench.publish import publish
from raybench.report.terminal import summary
from raybench.reporter import report
from raybench.results import Results
from raybench.status import Heartbeat, ensure_free
from raybench.study.files import read_study
from raybench.study.resolve import resolve
from raybench.study.schema import Study
from raybench.upload import upload
from raybench.venue import Venue, choose_venue


def sweep(
    study: str | Path | None = None,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    local: bool = False,
    cluster: str | Path | None = None,
    address: str | None = None,
    yes: bool = False,
    quiet: bool = False,
) -> Results:
    """Run whatever a study still needs, write its tables and report to `out`, and return them.

    `study` is a file or a preset's name, and `overrides` maps dotted keys, such as `train.epochs`, to values.
    `yes` allows uploading real images. Raises `InputError` before any training if the study cannot work, and
    `IncompleteError` after writing the results if some of its work failed.
    """
    given = read_study(study, data, overrides)
    synthetic = given.data.path == PHANTOMS
    venue = choose_venue(local, cluster, address)
    output = Output.choose(out, given.name, venue.storage)
    listing = None if synthetic else list_images(Path(given.data.path), ignore=output.folder)

    with output.claimed(), Progress(output.store, Console(stderr=True, quiet=quiet)) as progress:
        progress.say(f"Running '{given.name}' on {venue.title}. Data: {given.data.path}. {output}")
        dataset = prepare(listing or list_images(phantoms_in(output.folder)), given.data, output.local_store, progress)
        resolved = resolve(given, dataset)
        upload(dataset, output, progress, allowed=yes or synthetic)
        if venue.address:
            findings = _on_cluster(resolved, dataset, output, progress, venue)
        else:
            findings = _here(resolved, dataset, output, progress)
        publish(findings, resolved, dataset, output)
        results = report(output.folder)
        output.mirror()
        if not findings.failures:
            output.store.clear_scratch()

    Console(quiet=quiet).print(summary(results), Text(f"\nReport: {output.folder / 'report.html'}"))
    if findings.failures:
        raise IncompleteError(f"some work failed; see {output.log}. The same command tries it again.")
    return results


def _here(study: Study, dataset: Dataset, output: Output, progress: Progress) -> Findings:
    if output.store.files.remote or output.has_had_jobs():  # else the folder's lock has settled it
        ensure_free(output.store)
    engine = Engine(lambda: progress.runs_on(preflight(study, dataset, output.store, this_machine)), output.log)
    with Heartbeat(output.store, progress) as heartbeat:
        findings = conduct(study, dataset, output.store, engine, progress)
        heartbeat.failures = engine.failures
    return findings


def _on_cluster(study: Study, dataset: Dataset, output: Output, progress: Progress, venue: Venue) -> Findings:
    request = {
        "study": study.model_dump(mode="json"),
        "classes": dataset.classes,
        "packs": {split: vars(pack) for split, pack in dataset.packs.items()},
        "launchable": venue.launched.launchable if venue.launched else [],
    }
    return conduct(
        study, dataset, output.store, JobEngine(venue, request, output.store, progress, output.log), progress
    )
