"""Each best run's confusion matrix."""

from collections.abc import Iterator

import numpy as np

from raybench.report import charts, wording
from raybench.report.blocks import LONG, Block, Figure, folded
from raybench.report.charts import layer
from raybench.report.overview import Overview
from raybench.stats.comparison import positive_index
from raybench.stats.panel import Arm

FEW = 8
"""More classes than this leave no room for names under the columns, or for counts."""
PER_FIGURE = 12


def confusion(overview: Overview) -> Iterator[Block]:
    for index, split in enumerate(overview.splits):
        panel, where = overview.panel, wording.split_name(split)
        classes = panel.classes
        ranks = panel.ranks(overview.metric, positive_index(panel, overview.positive))
        matrices = [
            (arm, each.split.best_predictions(each.arm, ranks[each.arm]).confusion())
            for arm, each in overview.assessments[split].items()
        ]
        figures = [
            _matrices(overview, dict(matrices[start : start + PER_FIGURE]), classes, split)
            for start in range(0, len(matrices), PER_FIGURE)
        ]
        bulky = index > 0 or len(matrices) > (LONG if len(classes) <= FEW else 3)
        yield from folded(f"Confusion matrices on {where}", figures, when=bulky)


def _matrices(overview: Overview, matrices: dict[Arm, np.ndarray], classes: list[str], split: str) -> Figure:
    rows = [
        {"panel": panel, "true": true, "predicted": predicted, "images": matrix[true, predicted]}
        | {"share": matrix[true, predicted] / max(1, matrix[true].sum())}
        for panel, matrix in enumerate(matrices.values())
        for true, predicted in np.argwhere(matrix if len(classes) > FEW else np.ones_like(matrix))
    ]
    few, indices = len(classes) <= FEW, list(range(len(classes)))
    side = max(28 * len(classes), 130) if few else 12 * len(classes)
    names = classes if few else [f"{name} ({n})" for n, name in enumerate(classes, 1)]
    below = charts.named(classes) | {"labelAngle": -40} if few else {"labelExpr": "datum.value+1", "labelAngle": 0}
    bare = {"ticks": False, "domain": False, "labelPadding": 4, "labelLimit": 130}
    axis = {"type": "ordinal", "scale": {"domain": indices}}
    where = {
        "x": axis
        | {"field": "predicted", "title": "predicted", "axis": bare | below | {"labelFontSize": 11 if few else 8}},
        "y": axis | {"field": "true", "title": "true", "axis": bare | charts.named(names)},
    }
    # On a linear scale the mistakes, which are what is looked for, would be all but white.
    scale = {"type": "sqrt", "domain": [0, 1], "range": ["#ffffff", "#004a75"], "interpolate": "rgb"}
    ink = {"condition": {"test": "datum.share > 0.4", "value": "white"}, "value": charts.INK}
    layers = [
        layer("rect", where | {"fill": {"field": "share", "type": "quantitative", "scale": scale, "legend": None}}),
        *([layer("text", where | {"text": {"field": "images"}, "color": ink})] if few else []),
    ]
    grid = charts.panels([overview.title(arm) for arm in matrices], layers, side, side, gap=30)
    grid["spec"]["view"] = {"stroke": charts.RULE}
    pooled = overview.folds and overview.panel.splits[split].disjoint
    runs = "The best runs of all folds together" if pooled else "Each best run"
    caption = f"{runs} on {wording.split_name(split)}. A darker cell holds a larger share of its true class."
    return Figure(f"confusion {split}", caption, charts.data(rows) | grid)
