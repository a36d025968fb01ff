"""Each best run's learning curves, and the runs that were still improving."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import charts, wording
from raybench.report.answer import ARM
from raybench.report.blocks import LONG, Block, Figure, Table, folded
from raybench.report.charts import layer, quantity
from raybench.report.overview import Overview


def training(overview: Overview) -> Iterator[Block]:
    runs = overview.in_order(overview.results.runs)
    if late := int(runs["improving"].sum()):
        yield (
            f"{late} of {wording.count(len(runs), 'run')} were at their best in their last epoch. "
            "Longer training could change their verdicts."
        )
        tally = runs.groupby(ARM, sort=False)["improving"].agg(improving="sum", runs="size").reset_index()
        tally = tally[tally["improving"] > 0]
        table = Table("improving", "Runs that were still improving.", tally, tally.astype(str), names=2)
        yield from folded("Runs still improving", [table])
    if len(epochs := overview.results.epochs.merge(overview.best)):
        figures = [_curves(overview, epochs, measure) for measure in ("accuracy", "loss")]
        yield from folded("Learning curves", figures, when=len(overview.arms) > LONG)


def _curves(overview: Overview, epochs: pd.DataFrame, measure: str) -> Figure:
    placed = epochs.assign(panel=overview.arm_indices(epochs))
    rows = pd.concat(
        placed[["panel", "epoch"]].assign(line=line, value=placed[f"{split}_{measure}"])
        for line, split in enumerate(("train", "val"))
    )
    last = int(epochs["epoch"].max())
    ticks = {"tickCount": min(4, max(1, last - 1)), "format": "d", "grid": False}
    encoding = charts.series("line", ["training", "validation"], strokeDash=[[4, 2], [1, 0]]) | {
        "x": quantity("epoch", "epoch", {"zero": False, "nice": False}, **ticks),
        "y": quantity("value", measure, format="%" if measure == "accuracy" else "~g"),
    }
    # A run of one epoch makes no line.
    mark = layer("line" if last > 1 else "point", encoding)
    width = 200 if len(overview.arms) <= 4 else 130
    grid = charts.panels([overview.title(arm) for arm in overview.arms], [mark], width, 110)
    return Figure(f"curves {measure}", f"The {measure} of each best run.", charts.data(rows) | grid)
