"""A whole study, from images to verdicts."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from raybench.data.settings import PHANTOMS
from raybench.errors import IncompleteError
from raybench.opening import opened
from raybench.publish import publish
from raybench.report.build import report
from raybench.report.terminal import summary
from raybench.results import Results
from raybench.segment.masking import drawn_by
from raybench.study.files import read_study
from raybench.work.dispatch import Dispatch
from raybench.work.venue import choose_venue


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
    given, venue = read_study(study, data, overrides), choose_venue(local, cluster, address)
    with opened(given, venue, out, "Running", quiet) as start:
        output = start.output
        carry_out = Dispatch(venue, output, start.progress, may_upload=yes or given.data.path == PHANTOMS)
        masking = start.masking()
        drawn = drawn_by(masking, carry_out(masking), start.inputs, output) if masking else None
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
