"""Whether probabilities can be taken at their word."""

from collections.abc import Iterator

from raybench.report import charts, wording
from raybench.report.blocks import LONG, Block, Figure, Table, folded
from raybench.report.charts import layer, quantity
from raybench.report.overview import Overview
from raybench.report.sections.scores import by_arm, headings
from raybench.stats.assessment import Assessment
from raybench.stats.calibration import BINS


def calibration(overview: Overview) -> Iterator[Block]:
    readers = "folds" if overview.folds else "seeds"
    for index, split in enumerate(overview.splits):
        where, errors = wording.split_name(split), overview.assess(split, Assessment.calibration)
        caption = (
            f"Calibration on {where}, with 95 % t intervals over {readers}; lower is better. The calibration error "
            f"is the mean gap between confidence and accuracy in {BINS} bins, and comes out too high on few images. "
            "The Brier score is the squared error of the probabilities, summed over the classes."
        )
        table = Table(f"calibration {split}", caption, errors, by_arm(errors, headings(overview, errors)), names=2)
        blocks: list[Block] = [table, _reliability(overview, split)]
        yield from folded(f"Calibration on {where}", blocks, when=index > 0 or len(overview.arms) > LONG)


def _reliability(overview: Overview, split: str) -> Figure:
    bins = overview.assess(split, Assessment.reliability)
    point = {
        channel: quantity(field, field, {"domain": [0, 1]}, values=[0, 0.5, 1], format="%")
        for channel, field in (("x", "confidence"), ("y", "accuracy"))
    }
    size = {"field": "share", "type": "quantitative", "scale": {"domain": [0, 1], "range": [8, 260]}, "legend": None}
    diagonal = {"x": {"datum": 0}, "y": {"datum": 0}, "x2": {"datum": 1}, "y2": {"datum": 1}}
    rows = bins[["share", "confidence", "accuracy"]].assign(panel=overview.arm_indices(bins))
    layers = [
        layer("point", point | {"size": size}, color=charts.BLUE),
        layer("rule", diagonal, "datum.first", color=charts.SOFT, strokeDash=[3, 3]),
    ]
    grid = charts.panels([overview.title(arm) for arm in overview.arms], layers, 130, 110)
    caption = (
        f"Accuracy against confidence on {wording.split_name(split)}, all runs together. A dot below the diagonal is "
        "overconfident, and a larger dot holds more of the images."
    )
    return Figure(f"reliability {split}", caption, charts.data(rows.assign(first=~rows["panel"].duplicated())) | grid)
