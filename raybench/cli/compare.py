"""Verdicts for a table of predictions that were made elsewhere."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rich.console import Console

from raybench.data.predictions import read_predictions
from raybench.report.terminal import comparison_summary
from raybench.results.output import check_no_sweep, write_whole
from raybench.results.tables import DERIVED
from raybench.stats.comparison import compare


def main(predictions: Path, out: Path | None, **choices: Any) -> None:
    if out:
        check_no_sweep(out)
    comparison = compare(read_predictions(predictions), **choices)
    Console().print(comparison_summary(comparison))
    if out:
        for name in DERIVED:
            write_whole(out / f"{name}.parquet", getattr(comparison, name).to_parquet(index=False))
