"""Verdicts for a table of predictions that were made elsewhere."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rich.console import Console

from raybench.data.predictions import read_predictions
from raybench.report.terminal import comparison_summary
from raybench.results.tables import DERIVED
from raybench.results.writing import Destination
from raybench.stats.comparison import compare


def main(predictions: Path, out: Path | None, **choices: Any) -> None:
    destination = Destination(out, [predictions]) if out else None
    if destination:
        destination.check_no_sweep()
        destination.check(f"{name}.parquet" for name in DERIVED)
    comparison = compare(read_predictions(predictions), **choices)
    Console().print(comparison_summary(comparison))
    if destination:
        destination.write({f"{name}.parquet": getattr(comparison, name).to_parquet(index=False) for name in DERIVED})
