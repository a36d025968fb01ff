"""Scores class by class."""

from collections.abc import Iterator

from raybench.report import wording
from raybench.report.blocks import LONG, Block, Table, folded
from raybench.report.overview import Overview
from raybench.report.sections.scores import by_arm

FEW = 8
"""With more classes, intervals would crowd the table."""


def classes(overview: Overview) -> Iterator[Block]:
    for index, split in enumerate(overview.splits):
        if split in overview.one_class:
            continue
        bulky = index > 0 or len(overview.arms) > LONG
        blocks: list[Block] = [_by_class(overview, split, "recall")]
        if len(overview.panel.classes) > 2:  # two classes have the same AUC
            blocks += folded("AUC of each class", [_by_class(overview, split, "auc")], when=not bulky)
        yield from folded(f"Each class on {wording.split_name(split)}", blocks, when=bulky)


def _by_class(overview: Overview, split: str, metric: str) -> Table:
    labels = overview.panel.splits[split].present
    estimates = overview.assess(split, lambda assessment: (assessment.of_class(metric, label) for label in labels))
    few = len(labels) <= FEW
    subject = "Recall (sensitivity) of each class in %" if metric == "recall" else "AUC of each class against the rest"
    intervals = (
        f"with 95 % intervals that allow for {overview.chance}" if few else "whose intervals are in the CSV file"
    )
    caption = f"{subject} on {wording.split_name(split)}: means, {intervals}."
    shown = by_arm(estimates if few else estimates.assign(ci_low=None), list(estimates["label"]))
    return Table(f"class {metric} {split}", caption, estimates, shown, names=2)
