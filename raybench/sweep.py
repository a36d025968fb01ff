"""A whole study, from images to verdicts."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from raybench.data.settings import PHANTOMS
from raybench.engine.target import choose_target
from raybench.errors import IncompleteError
from raybench.pipeline.dispatch import Dispatch
from raybench.pipeline.masking import predicted_masks
from raybench.pipeline.publish import publish
from raybench.pipeline.setup import set_up
from raybench.report.build import report
from raybench.report.terminal import summary
from raybench.results.loading import Results
from raybench.study.files import find_study, read_study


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
    given, target = read_study(study, data, overrides), choose_target(local, cluster, address)
    with set_up(given, find_study(study, data), target, out, "Running", quiet) as start:
        output = start.output
        carry_out = Dispatch(target, output, start.progress, may_upload=yes or given.data.path == PHANTOMS)
        masking = start.masking()
        drawn = predicted_masks(masking, carry_out(masking), start.inputs, output) if masking else None
        dataset, experiment = start.prepared(drawn)
        findings = carry_out(experiment)
        publish(findings, experiment.study, dataset, drawn, start.fitted, output)
        results = report(output.folder)
        output.mirror()
        if not findings.failures:
            output.store.clear_scratch()

    Console(quiet=quiet).print(summary(results))
    Console(quiet=quiet).print(Text(f"\nReport: {output.folder / 'report.html'}"), soft_wrap=True)
    if findings.failures:
        raise IncompleteError(f"some work failed; see {output.log}. The same command tries it again.")
    return results
