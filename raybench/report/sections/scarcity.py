"""Whether a scenario helps more when real images are scarce."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import wording
from raybench.report.answer import ARM
from raybench.report.blocks import LONG, Block, Figure, Table, folded
from raybench.report.overview import Overview
from raybench.report.sections.gains import counts, gains


def scarcity(overview: Overview) -> Iterator[Block]:
    points = by_amount(overview)
    if points.empty:
        return
    amounts = sorted(set(points["real"]))
    x = counts("real", "real training images", amounts)
    caption = (
        f"The gain on {wording.split_name(overview.splits[0])} over a baseline that has the same real images, with "
        "95 % intervals. Sources were fitted on each amount alone. The points share their test images, and no trend "
        "between them is tested."
    )
    # Models are set slightly apart, or their intervals would hide each other.
    index, models = pd.factorize(points["model"])
    apart = points.assign(
        real=points["real"] * (amounts[-1] / amounts[0]) ** ((index - index.mean()) / len(models) / 16)
    )
    chart = gains(overview, apart, x, list(points["comparison"]), list(points["model"]), joined=True)
    yield Figure("gain by real images", caption, chart)
    rows = [[row.model, row.comparison, f"{row.real:,}", wording.gain(row), row.verdict] for row in points.itertuples()]
    heading = wording.gain_heading(overview.metric, overview.positive)
    shown = pd.DataFrame(rows, columns=["model", "comparison", "real images", heading, "verdict"])
    table = Table("gain by real images", "Gains by the amount of real training data.", points, shown, names=2)
    yield from folded("As a table", [table], when=len(points) > LONG)


def by_amount(overview: Overview) -> pd.DataFrame:
    """The verdicts of each `comparison` that was made on several fractions, with their `real` training images."""
    scenarios = overview.scenarios
    # Scenarios that are equal but for their fraction go by the name of the one with the most data.
    fullest = sorted(scenarios, key=lambda name: -scenarios[name]["fraction"])
    kin = {name: next(other for other in fullest if overview.alike(name, other, but="fraction")) for name in scenarios}
    kin = {name: other.removesuffix(f" @ {100 * scenarios[other]['fraction']:g}%") for name, other in kin.items()}
    points = overview.main_verdicts.merge(overview.results.runs.groupby(ARM, as_index=False)["real"].max())
    fraction = {name: scenario["fraction"] for name, scenario in scenarios.items()}
    points["fraction"] = points["scenario"].map(fraction)
    points["comparison"] = [f"{kin[row.scenario]} against {kin[row.baseline]}" for row in points.itertuples()]
    points = points[points["fraction"] == points["baseline"].map(fraction)]
    repeated = points.groupby(["model", "comparison"], sort=False).filter(lambda own: own["fraction"].nunique() > 1)
    order = repeated.groupby(["model", "comparison"], sort=False).ngroup()
    return repeated.assign(order=order).sort_values(["order", "real"], kind="stable").drop(columns="order")
