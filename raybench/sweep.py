"""A whole study, from images to verdicts."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from raybench.data.pools import read_pools
from raybench.data.prepare import Masks, prepare
from raybench.data.settings import PHANTOMS
from raybench.dispatch import Dispatch
from raybench.errors import IncompleteError
from raybench.opening import opened
from raybench.publish import publish
from raybench.report.terminal import summary
from raybench.reporter import report
from raybench.results import Results
from raybench.segment.masking import drawn_by, masking_for
from raybench.stages.experiment import Experiment
from raybench.study.files import read_study
from raybench.study.resolve import resolve
from raybench.venue import choose_venue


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
    with opened(given, venue, out, "Running", quiet) as (given, fitted, inputs, output, progress):
        carry_out = Dispatch(venue, output, progress, may_upload=yes or given.data.path == PHANTOMS)
        masking = masking_for(inputs, given, output.local_store, progress)
        drawn = drawn_by(masking, carry_out(masking), inputs, output) if masking else None
        masks = drawn.masks if drawn else Masks()
        dataset = prepare(inputs, given.data, given.bases, masks, output.local_store, progress)
        resolved = resolve(given, dataset)
        pools = read_pools(resolved, dataset, output.local_store, progress)
        findings = carry_out(Experiment(resolved, dataset.classes, dataset.materials, pools))
        publish(findings, resolved, dataset, drawn, fitted, output)
        results = report(output.folder)
        output.mirror()
        if not findings.failures:
            output.store.clear_scratch()

    Console(quiet=quiet).print(summary(results))
    Console(quiet=quiet).print(Text(f"\nReport: {output.folder / 'report.html'}"), soft_wrap=True)
    if findings.failures:
        raise IncompleteError(f"some work failed; see {output.log}. The same command tries it again.")
    return results
