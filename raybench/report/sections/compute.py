"""What each scenario's gain cost."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import wording
from raybench.report.answer import ARM
from raybench.report.blocks import LONG, Block, Figure, Table, folded
from raybench.report.charts import quantity
from raybench.report.overview import Overview, repeats
from raybench.report.sections.gains import gains

_PARTS = ["runs", "search", "generator"]


def compute(overview: Overview) -> Iterator[Block]:
    if not overview.arms:
        return
    # Verdicts are in the order of the scenarios, so this keeps each one's plainest baseline.
    verdicts = overview.main_verdicts.drop_duplicates(ARM)
    costs = seconds(overview).merge(
        verdicts[[*ARM, "metric", "baseline", "difference", "ci_low", "ci_high"]], how="left"
    )
    longest = costs["total_seconds"].max()
    unit, length = ("hours", 3600) if longest > 4 * 3600 else ("minutes", 60) if longest > 240 else ("seconds", 1)
    if len(points := costs.dropna(subset=["difference", "total_seconds"])):
        x = quantity("time", f"{unit} of training", {"zero": True, "padding": 12})
        series = [f"{row.scenario} against {row.baseline}" for row in points.itertuples()]
        points = points.assign(time=points["total_seconds"] / length)
        caption = f"Gain on {wording.split_name(overview.splits[0])}, with its 95 % interval, against its time."
        yield Figure(
            "gain by compute", caption, gains(overview, points, x, list(points["model"]), series, joined=False)
        )
    shown = costs[ARM].copy()
    for part in (*_PARTS, "total"):
        shown[part] = [
            wording.MISSING if pd.isna(time) else f"{time / length:,.1f}" for time in costs[f"{part}_seconds"]
        ]
    shown["baseline"] = costs["baseline"].fillna("")
    shown[wording.gain_heading(overview.metric, overview.positive)] = [
        "" if pd.isna(row.baseline) else wording.gain(row) for row in costs.itertuples()
    ]
    caption = (
        f"Training time in {unit}, over all runs and workers. A search or generator that scenarios share counts in "
        "full for each, and images that were made elsewhere cost nothing here. Scoring snapshots and storing their "
        "samples are not counted."
    )
    if costs["total_seconds"].isna().any():
        caption += " A dash is a time that was not recorded."
    yield from folded("As a table", [Table("compute", caption, costs, shown, names=2)], when=len(costs) > LONG)


def seconds(overview: Overview) -> pd.DataFrame:
    """The time that each model and scenario needed. One that was not recorded makes the total unknown."""
    results = overview.results
    runs = results.runs.groupby(ARM)["seconds"].sum()
    joint = results.search[results.search["source"].isna()]
    rows = []
    for model, scenario in overview.arms:
        own = joint[(joint["model"] == model) & (joint["scenario"] == scenario)]
        searches = pd.concat([own["seconds"], overview.fitted_for(scenario, results.search)["seconds"]])
        snapshots = overview.fitted_for(scenario, results.snapshots).dropna(subset="kimg")
        # A trial that failed has no time, but a search without any was not timed.
        searching = searches.sum(min_count=min(1, len(searches)))
        generating = snapshots.groupby(["source", *repeats(snapshots)], dropna=False)["seconds"].max().sum(skipna=False)
        times = [runs[model, scenario], searching, generating]
        rows.append([model, scenario, *times, sum(times)])
    return pd.DataFrame(rows, columns=[*ARM, *(f"{part}_seconds" for part in (*_PARTS, "total"))])
