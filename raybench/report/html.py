"""The report as one page that needs no other file and no network."""

from __future__ import annotations

from base64 import b64encode
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from raybench.report import figures, wording
from raybench.report.scores import Scores, held_out, in_order, tabulate
from raybench.report.search import searches, settings_tried

if TYPE_CHECKING:
    from raybench.results import Results


@dataclass(frozen=True)
class _HeldOut:
    """What the page shows of one test set."""

    name: str
    verdicts: pd.DataFrame
    means: Scores
    best: Scores
    matrices: dict[str, list[list[figures.Cell | None]]]


def render(results: Results) -> str:
    environment = Environment(
        loader=PackageLoader("raybench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(wording=wording, figures=figures)
    environment.tests["known"] = pd.notna
    study, samples = results.study, results.samples
    return environment.get_template("report.html.j2").render(
        results=results,
        study=study,
        provenance=results.provenance,
        generated=wording.generator_scenarios(results),
        caveat=wording.caveat(results.metrics, results.verdicts),
        splits=[_held_out(results, name) for name in held_out(results.metrics)],
        searches=searches(results.search, study["metric"], int((samples["split"] == "val").sum())),
        settings_tried=settings_tried(results.search, study["scenarios"]),
        pictures={},
        counts=_counts(samples),
        exclusions=samples.loc[samples["split"] == "excluded", "note"].value_counts(),
        improving=_improving(in_order(results.runs, list(study["scenarios"]))),
    )


def _held_out(results: Results, name: str) -> _HeldOut:
    metrics, verdicts = (
        in_order(table[table["split"] == name], list(results.study["scenarios"]))
        for table in (results.metrics, results.verdicts)
    )
    best = results.runs.loc[results.runs["best"], ["model", "scenario", "seed"]]
    means = tabulate(metrics)
    tests = results.significance[results.significance["split"] == name].groupby("test", sort=False)
    matrices = {test: figures.heat_map(rows, list(means.rows)) for test, rows in tests}
    return _HeldOut(name, verdicts, means, tabulate(metrics.merge(best)), matrices)


def _counts(samples: pd.DataFrame) -> pd.DataFrame:
    """Images per class and split, the splits in the order in which they are used."""
    counts = pd.crosstab(samples["label"].fillna(wording.MISSING), samples["split"])
    rank = {"train": 0, "val": 1, "test": 2, "excluded": 4}
    return counts[sorted(counts, key=lambda split: rank.get(split, 3))]


def _improving(runs: pd.DataFrame) -> pd.DataFrame:
    """Per model and scenario, how many of its runs were best at their last epoch, where any was."""
    tally = runs.groupby(["model", "scenario"], sort=False)["improving"].agg(["sum", "size"])
    return tally[tally["sum"] > 0]
