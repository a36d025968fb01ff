"""Verdicts for a table of predictions that were made elsewhere."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from raybench.data.predictions import class_name, read_predictions
from raybench.report.terminal import comparison_summary
from raybench.results.tables import DERIVED
from raybench.results.writing import Destination
from raybench.stats import comparison as statistics


def compare(
    predictions: pd.DataFrame | str | Path,
    *,
    metric: str = "balanced_accuracy",
    baseline: str | None = None,
    against: Mapping[str, Sequence[str]] | None = None,
    positive: str | None = None,
    margin: float = 0.01,
    score_by: str = "image",
) -> statistics.Comparison:
    """Score every run, test every pair of models and scenarios, and judge scenarios against baselines.

    `predictions` is a table or its file, with a row per run and image: `scenario`, `seed`, `sample_id`, `label` and
    `predicted`, and optionally `model`, `split`, `fold`, `patient` and `p_<class>`. `against` names each scenario's
    baselines. Without it all are judged against `baseline`, by default the table's first scenario.
    `positive` names the class that precision, recall, F1, specificity, AUC and AUPRC describe, in place of a macro
    average. Differences within `margin` do not matter. `score_by="patient"` averages each patient's probabilities.
    """
    table, notes = read_predictions(predictions)
    comparison = statistics.compare(
        table,
        metric=metric,
        baseline=baseline,
        against=against,
        positive=None if positive is None else class_name(positive),
        margin=margin,
        score_by=score_by,
    )
    return replace(comparison, notes=tuple(notes))


def main(predictions: Path, out: Path | None, **choices: Any) -> None:
    destination = Destination(out, [predictions]) if out else None
    if destination:
        destination.check_no_sweep()
        destination.check(f"{name}.parquet" for name in DERIVED)
    comparison = compare(predictions, **choices)
    Console().print(comparison_summary(comparison, choices["positive"]))
    if destination:
        destination.write({f"{name}.parquet": getattr(comparison, name).to_parquet(index=False) for name in DERIVED})
