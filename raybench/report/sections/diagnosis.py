"""Diagnostic performance: sensitivity and specificity at a threshold, and the ROC and precision-recall curves."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import charts, wording
from raybench.report.answer import ARM
from raybench.report.blocks import LONG, Block, Figure, Table, folded
from raybench.report.charts import layer, quantity
from raybench.report.overview import Overview
from raybench.stats.assessment import Assessment, Row

_CURVES = {
    "roc": ("ROC curves", "1 − specificity", "sensitivity"),
    "precision-recall": ("Precision-recall curves", "recall", "precision"),
}


def diagnosis(overview: Overview) -> Iterator[Block]:
    for index, split in enumerate(overview.splits):
        targets = overview.assessments[split][overview.arms[0]].targets
        names = [overview.panel.classes[label] for label in targets]
        blocks: list[Block] = []
        if split not in overview.one_class and set(targets) <= set(overview.panel.splits[split].present):
            blocks += [_curves(overview, split, kind, names) for kind in _CURVES]
        if "val" in overview.panel.splits:
            table = _operating_points(overview, split)
            blocks += folded("Sensitivity and specificity", [table], when=len(table.shown) > LONG)
        title = f"Curves and operating points on {wording.split_name(split)}"
        yield from folded(title, blocks, when=index > 0 or len(overview.arms) > LONG)


def _operating_points(overview: Overview, split: str) -> Table:
    def rows(assessment: Assessment) -> Iterator[Row]:
        for label in assessment.targets:
            yield from assessment.operating_point(label)
            yield assessment.of_class("auprc", label)

    estimates = overview.assess(split, rows).dropna(subset="mean")
    shown: dict[tuple[str, ...], dict[str, str]] = {}
    for row in estimates.itertuples():
        key = (row.model, row.scenario, row.label)
        cells = shown.setdefault(key, dict(zip([*ARM, "detecting"], key, strict=True)))
        cells.setdefault("threshold", wording.number(row.threshold, "auc"))
        cells[wording.metric_heading(row.metric, row.label)] = wording.interval(
            row.mean, row.ci_low, row.ci_high, row.metric
        )
    caption = (
        f"Sensitivity and specificity on {wording.split_name(split)}, at the threshold on the class's probability that "
        "maximised their sum on each run's validation images (the median is shown), and the area under the "
        f"precision-recall curve. The 95 % intervals allow for {overview.chance}"
    ) + ("." if overview.folds else ", but not for another validation set.")
    texts = pd.DataFrame(shown.values(), columns=None if shown else ARM).fillna(wording.MISSING)
    return Table(f"operating points {split}", caption, estimates, texts, names=3)


def _curves(overview: Overview, split: str, kind: str, targets: list[str]) -> Figure:
    title, across, up = _CURVES[kind]
    points = overview.assess(split, lambda assessment: assessment.curve(kind))
    rows = points[["x", "mean", "ci_low", "ci_high"]].round(4).assign(panel=overview.arm_indices(points))
    first = points.groupby(["model", "x"])["mean"].transform("first")
    axis = {"values": [0, 0.5, 1], "format": "%"}
    x, y = quantity("x", across, {"domain": [0, 1]}, **axis), quantity("mean", up, {"domain": [0, 1]}, **axis)
    layers = [
        layer("area", {"x": x, "y": y | {"field": "ci_low"}, "y2": {"field": "ci_high"}}, color=charts.PALE),
        layer("line", {"x": x, "y": y | {"field": "first"}}, color=charts.INK, strokeDash=[3, 2], strokeWidth=1),
        layer("line", {"x": x, "y": y}, color=charts.BLUE),
    ]
    grid = charts.panels([overview.title(arm) for arm in overview.arms], layers, 140, 140)
    subject = f"for {targets[0]}" if len(targets) == 1 else "averaged over each class against the rest"
    caption = (
        f"{title} on {wording.split_name(split)}, {subject}: the mean over runs, with pointwise 95 % intervals that "
        f"allow for {overview.chance}. The dashed line repeats each model's first scenario."
    )
    return Figure(f"{kind} {split}", caption, charts.data(rows.assign(first=first.round(4))) | grid)
