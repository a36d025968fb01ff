"""Rebuilding a sweep's statistics, report, figures and tables."""

from __future__ import annotations

from pathlib import Path

from rich.console import Console

from raybench.errors import IncompleteError
from raybench.report.build import report
from raybench.report.terminal import summary
from raybench.results.loading import read_provenance
from raybench.results.output import check_no_sweep, locked


def main(out: Path, share: Path | None) -> None:
    read_provenance(out)
    if share:
        check_no_sweep(share)
    with locked(out):
        results = report(out, share)
    Console().print(summary(results))
    print(f"\nReport: {(share or out) / 'report.html'}")
    if not results.failures.empty:
        raise IncompleteError("some of this sweep's work failed; running it again retries that work")
