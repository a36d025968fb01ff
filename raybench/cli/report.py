"""Rebuilding a sweep's statistics, report, figures and tables."""

from __future__ import annotations

import os
from pathlib import Path

from rich.console import Console

from raybench.cli.side_by_side import side_by_side
from raybench.errors import IncompleteError, InputError
from raybench.report.build import derive, report
from raybench.report.terminal import summary, verdict_table
from raybench.report.write import write_report
from raybench.results.loading import read_provenance
from raybench.results.names import PAGE
from raybench.results.output import locked
from raybench.results.writing import Destination


def main(folders: list[Path], out: Path | None, share: Path | None) -> None:
    if out and not share:
        Console().print(verdict_table(side_by_side(folders, out)))
        print(f"Report: {out / PAGE}")
    elif len(folders) == 1 and not out:
        _rebuild(folders[0], share)
    else:
        raise InputError("several results folders need --out DIR, and --share takes one folder without --out")


def _rebuild(out: Path, share: Path | None) -> None:
    read_provenance(out)
    if share:
        Destination(share).check_no_sweep()
        Destination(share).check([PAGE])
    if share and not os.access(out, os.W_OK):
        results = derive(out)
    else:
        with locked(out):
            results = report(out)
    if share:
        write_report(results, share, share=True)
    Console().print(summary(results))
    print(f"\nReport: {(share or out) / PAGE}")
    if not results.failures.empty:
        raise IncompleteError("some of this sweep's work failed; running it again retries that work")
