"""How the gain depends on the amount of added images."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from raybench.report import charts, wording
from raybench.report.answer import ARM
from raybench.report.blocks import LONG, Block, Figure, Table, folded
from raybench.report.overview import Overview, repeats
from raybench.report.sections.gains import counts, gains
from raybench.report.sections.search import settings
from raybench.stats.intervals import over_runs


def amounts(overview: Overview) -> Iterator[Block]:
    if len(points := searched(overview)):
        caption = (
            "The gain on validation images of each searched amount, from one trial, over the mean of the baseline's "
            "runs. These scores chose the amount, so they flatter the winner: its verdict is from test images."
        )
        if points["ci_low"].notna().any():
            caption += f" Points are means over the {'folds' if overview.folds else 'seeds'}, with 95 % intervals."
        if overview.results.study["search"].get("epochs"):
            caption += " Trials were as long as `search.epochs`, and if runs were longer, that lowers every gain."
        names = list(dict.fromkeys(points["amount"]))
        axis = charts.named(names) | {"labelAngle": 0}
        x: charts.Chart = {"field": "index", "type": "ordinal", "title": "amount added", "axis": axis}
        points = points.assign(index=points["amount"].map(names.index))
        yield from _blocks(overview, "gain by searched amount", caption, points, x, "amount", "chosen")
    if len(points := tested(overview)):
        caption = (
            f"The gain on {wording.split_name(overview.splits[0])} of scenarios that differ only in their amount, with "
            "95 % intervals. The points share their test images, and no trend between them is tested."
        )
        x = counts("added", "added images", points["added"])
        yield from _blocks(overview, "gain by amount", caption, points, x, "added", "verdict")


def searched(overview: Overview) -> pd.DataFrame:
    """For each amount in a grid, its validation gain over the scenario's plainest baseline, and how often it won."""
    results, rows = overview.results, []
    trials = results.search[results.search["source"].isna()]
    kept = results.runs.merge(results.epochs)
    for model, scenario, baseline in overview.main_verdicts.drop_duplicates(ARM)[[*ARM, "baseline"]].to_numpy():
        own = trials[(trials["model"] == model) & (trials["scenario"] == scenario)]
        plain = kept[(kept["model"] == model) & (kept["scenario"] == baseline)]
        grids = _grids(overview.scenarios[scenario])
        if len(settings(own).columns) > len(grids):  # then there was halving, and a dropped trial scores less for that
            own = own[(own["epochs"] == own["epochs"].max()) | own["selected"]]
        for source, grid in grids.items():
            for amount in grid:
                if len(tried := own[own[f"{source}.amount"] == amount]):
                    differences = _differences(tried, plain)
                    mean, low, high = over_runs(differences, -np.inf, np.inf)
                    rows.append(
                        {"model": model, "comparison": f"{scenario} ({source}) against {baseline}", "amount": amount}
                        | {"difference": mean, "ci_low": low, "ci_high": high, "chosen": int(tried["selected"].sum())}
                    )
    return pd.DataFrame(rows)


def tested(overview: Overview) -> pd.DataFrame:
    """The verdicts of each `comparison` that was made with several fixed amounts, with the images `added`."""
    scenarios = overview.scenarios
    fixed = [name for name, own in scenarios.items() if own["add"] and not _grids(own)]

    def kin(a: str, b: str) -> bool:
        return scenarios[a]["add"].keys() == scenarios[b]["add"].keys() and overview.alike(a, b, but="add")

    def title(name: str) -> str:
        return wording.listing([other for other in fixed if kin(name, other)], 3)

    points = overview.main_verdicts[overview.main_verdicts["scenario"].isin(fixed)]
    points = points.merge(overview.results.runs.groupby(ARM, as_index=False)["added"].max())
    points["comparison"] = [f"{title(row.scenario)} against {row.baseline}" for row in points.itertuples()]
    varied = points.groupby(["model", "comparison"])["added"].transform("nunique") > 1
    return points[varied].sort_values(["model", "comparison", "added"], kind="stable")


def _grids(scenario: dict[str, Any]) -> dict[str, list[str]]:
    return {source: amount["grid"] for source, amount in scenario["add"].items() if isinstance(amount, dict)}


def _differences(trials: pd.DataFrame, runs: pd.DataFrame) -> np.ndarray:
    """For each fold, or each seed with a search of its own: the best trial's score less the mean of the runs'."""
    if not (by := repeats(trials)):
        return np.array([trials["score"].max() - runs["val_score"].mean()])
    baseline = runs.rename(columns={"seed": "replicate"}).groupby(by)["val_score"].mean()
    return np.asarray((trials.groupby(by)["score"].max() - baseline).dropna())


def _blocks(
    overview: Overview, name: str, caption: str, points: pd.DataFrame, x: charts.Chart, amount: str, outcome: str
) -> Iterator[Block]:
    chart = gains(overview, points, x, list(points["comparison"]), list(points["model"]), joined=True)
    yield Figure(name, caption, chart)
    shown = points[["model", "comparison", amount, outcome]].map(wording.plain)
    gain = list(map(wording.gain, points.assign(metric=overview.metric).itertuples()))
    shown.insert(3, wording.gain_heading(overview.metric, overview.positive), gain)
    table = Table(name, "Gains by the amount of added images.", points.drop(columns="index", errors="ignore"), shown, 2)
    yield from folded("As a table", [table], when=len(points) > LONG)
