"""From a folder's measured tables to its statistics and its page."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from raybench.report.overview import with_marked
from raybench.report.write import write_report
from raybench.results.loading import Results, read_provenance, read_tables
from raybench.results.output import write_whole
from raybench.results.tables import DERIVED, MEASURED
from raybench.stats.comparison import compare


def report(folder: Path, share: Path | None = None) -> Results:
    """Write the derived tables and the report, and to the folder `share` a report without images or file names."""
    provenance = read_provenance(folder)
    tables = read_tables(folder, MEASURED)
    study, runs = provenance["study"], tables["runs"]
    # A model and scenario that lost a run is not judged on the runs that happened to survive.
    whole = tables["predictions"][~_among(tables["predictions"], tables["failures"][["model", "scenario"]])]
    present = set(whole.scenario)
    against = {
        name: [baseline for baseline in scenario["against"] if baseline in present]
        for name, scenario in study["scenarios"].items()
        if name in present
    }
    choices = {key: study[key] for key in ("metric", "positive", "margin")}
    comparison = compare(with_marked(whole, tables["samples"]), against=against, **choices)
    tables |= {name: getattr(comparison, name) for name in DERIVED}
    runs["best"] = _among(runs, comparison.best)
    for name in ("runs", *DERIVED):
        write_whole(folder / f"{name}.parquet", tables[name].to_parquet(index=False))
    results = Results(folder, study, provenance, **tables)
    write_report(results, folder)
    if share:
        write_report(results, share, share=True)
    return results


def _among(frame: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    found = pd.MultiIndex.from_frame(frame[rows.columns]).isin(pd.MultiIndex.from_frame(rows.dropna()))
    return pd.Series(found, frame.index)
