"""A whole study, from images to verdicts."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from raybench.data.prepare import prepare
from raybench.data.scanning import Masks
from raybench.data.settings import PHANTOMS
from raybench.engine.target import choose_target
from raybench.errors import IncompleteError
from raybench.pipeline.dispatch import Dispatch
from raybench.pipeline.folder_sources import read_folder_sources
from raybench.pipeline.masking import masking_for, predicted_masks
from raybench.pipeline.publish import publish
from raybench.pipeline.setup import set_up
from raybench.pipeline.stages.experiment import Experiment
from raybench.report.build import report
from raybench.report.preload import preload
from raybench.report.terminal import summary
from raybench.results.loading import Results
from raybench.study.design import Design
from raybench.study.files import find_study, read_study
from raybench.study.resolve import resolve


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
    target = choose_target(local, cluster, address)
    with set_up(given, find_study(study, data), target, out, "Running", quiet) as setup:
        fitted, inputs, output, progress = setup.study, setup.inputs, setup.output, setup.progress
        store = output.local_store
        run_on_ray = Dispatch(target, output, progress, may_upload=yes or given.data.path == PHANTOMS)

        # Predict the masks that a view needs and the data lack.
        masking = masking_for(inputs, fitted, store, progress)
        predicted = predicted_masks(masking, run_on_ray(masking), inputs, output) if masking else None
        masks = predicted.masks if predicted else Masks()

        # Read, audit, split and pack the images. Then fill in the settings that depend on them.
        dataset = prepare(inputs, fitted.data, Design(fitted).data_variants, masks, store, progress)
        resolved = resolve(fitted, dataset)
        folders = read_folder_sources(resolved, dataset, store, progress)

        # Train the generators, search, and train and test the classifiers: whatever the store lacks.
        experiment = Experiment(resolved.portable(), dataset.classes, dataset.splits, folders, given.fit)
        findings = run_on_ray(experiment, meanwhile=preload)

        # Write the tables, and from those alone the statistics and the report.
        publish(findings, resolved, dataset, predicted, setup.fitted, output)
        results = report(output.folder)
        output.mirror()
        if not findings.failures:
            output.store.clear_scratch()

    Console(quiet=quiet).print(summary(results))
    Console(quiet=quiet).print(Text(f"\nReport: {output.folder / 'report.html'}"), soft_wrap=True)
    if findings.failures:
        raise IncompleteError(f"some work failed; see {output.log}. The same command tries it again.")
    return results
