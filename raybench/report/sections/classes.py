"""Scores class by class."""

from collections.abc import Iterator
from functools import partial

from raybench.report import wording
from raybench.report.blocks import LONG, Block, Table, folded
from raybench.report.overview import Overview
from raybench.report.sections.scores import by_arm
from raybench.stats.assessment import Assessment

FEW = 8
"""With more classes, intervals would crowd the table."""


def classes(found: Overview) -> Iterator[Block]:
    for place, split in enumerate(found.splits):
        recall, auc = (_by_class(found, split, metric) for metric in ("recall", "auc"))
        bulky = place > 0 or len(found.arms) > LONG
        blocks = [recall, *folded("AUC of each class", [auc], when=not bulky)]
        yield from folded(f"Recall and AUC of each class on {wording.split_name(split)}", blocks, when=bulky)


def _by_class(found: Overview, split: str, metric: str) -> Table:
    estimates = found.assess(split, partial(Assessment.by_class, metric=metric))
    few = estimates["label"].nunique() <= FEW
    subject = "Recall (sensitivity) of each class in %" if metric == "recall" else "AUC of each class against the rest"
    intervals = "with 95 % t intervals" if few else "whose intervals are in the CSV file"
    caption = f"{subject} on {wording.split_name(split)}: means over seeds, {intervals}."
    shown = by_arm(estimates if few else estimates.assign(ci_low=None), list(estimates["label"]))
    return Table(f"class {metric} {split}", caption, estimates, shown, names=2)
