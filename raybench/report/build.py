"""From a folder's measured tables to its statistics and its page."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from raybench.report.overview import with_marked
from raybench.report.write import write_report
from raybench.results.loading import Results, read_provenance, read_tables
from raybench.results.tables import DERIVED, MEASURED
from raybench.results.writing import Destination
from raybench.stats.comparison import compare


def report(folder: Path) -> Results:
    """Write the derived tables and the report."""
    results = derive(folder)
    tables = {f"{name}.parquet": getattr(results, name).to_parquet(index=False) for name in ("runs", *DERIVED)}
    Destination(folder).write(tables)
    write_report(results, folder)
    return results


def derive(folder: Path) -> Results:
    """The folder's results, with the derived tables computed anew. Nothing is written."""
    provenance = read_provenance(folder)
    tables = read_tables(folder, MEASURED)
    study, runs = provenance["study"], tables["runs"]
    whole = _without_failed(tables["predictions"], tables["failures"])
    present = set(whole.scenario.unique())
    against = {
        name: [baseline for baseline in scenario["against"] if baseline in present]
        for name, scenario in study["scenarios"].items()
        if name in present
    }
    choices = {key: study[key] for key in ("metric", "positive", "margin", "score_by")}
    comparison = compare(with_marked(whole, tables["samples"]), against=against, **choices)
    tables |= {name: getattr(comparison, name) for name in DERIVED}
    runs["best"] = _among(runs, comparison.best)
    return Results(folder, study, provenance, **tables)


def _without_failed(predictions: pd.DataFrame, failures: pd.DataFrame) -> pd.DataFrame:
    """A model and scenario that lost a run is not judged on the runs that happened to survive."""
    return predictions[~_among(predictions, failures[["model", "scenario"]])] if len(failures) else predictions


def _among(frame: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    found = pd.MultiIndex.from_frame(frame[rows.columns]).isin(pd.MultiIndex.from_frame(rows.dropna()))
    return pd.Series(found, frame.index)
