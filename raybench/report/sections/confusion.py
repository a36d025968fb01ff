"""Each best run's confusion matrix."""

from collections.abc import Iterator

import numpy as np

from raybench.report import charts, wording
from raybench.report.blocks import LONG, Block, Figure, folded
from raybench.report.charts import layer
from raybench.report.overview import Overview
from raybench.stats.panel import Arm

FEW = 8
"""More classes than this leave no room for names under the columns, or for counts."""
PER_FIGURE = 12


def confusion(found: Overview) -> Iterator[Block]:
    seeds = {(model, scenario): seed for model, scenario, seed in found.best.itertuples(index=False)}
    for place, split in enumerate(found.splits):
        assessments, where = found.assessments[split], wording.split_name(split)
        classes = assessments[found.arms[0]].classes
        matrices = [(arm, assessment.confusion(seeds[arm])) for arm, assessment in assessments.items()]
        figures = [
            _matrices(found, dict(matrices[start : start + PER_FIGURE]), classes, split)
            for start in range(0, len(matrices), PER_FIGURE)
        ]
        bulky = place > 0 or len(matrices) > (LONG if len(classes) <= FEW else 3)
        yield from folded(f"Confusion matrices on {where}", figures, when=bulky)


def _matrices(found: Overview, matrices: dict[Arm, np.ndarray], classes: list[str], split: str) -> Figure:
    rows = [
        {"panel": panel, "true": true, "called": called, "images": matrix[true, called]}
        | {"share": matrix[true, called] / max(1, matrix[true].sum())}
        for panel, matrix in enumerate(matrices.values())
        for true, called in np.argwhere(matrix if len(classes) > FEW else np.ones_like(matrix))
    ]
    few, places = len(classes) <= FEW, list(range(len(classes)))
    side = max(28 * len(classes), 130) if few else 12 * len(classes)
    names = classes if few else [f"{name} ({n})" for n, name in enumerate(classes, 1)]
    below = charts.named(classes) | {"labelAngle": -40} if few else {"labelExpr": "datum.value+1", "labelAngle": 0}
    bare = {"ticks": False, "domain": False, "labelPadding": 4, "labelLimit": 130}
    axis = {"type": "ordinal", "scale": {"domain": places}}
    where = {
        "x": axis
        | {"field": "called", "title": "predicted", "axis": bare | below | {"labelFontSize": 11 if few else 8}},
        "y": axis | {"field": "true", "title": "true", "axis": bare | charts.named(names)},
    }
    # On a linear scale the mistakes, which are what is looked for, would be all but white.
    scale = {"type": "sqrt", "domain": [0, 1], "range": ["#ffffff", "#004a75"], "interpolate": "rgb"}
    ink = {"condition": {"test": "datum.share > 0.4", "value": "white"}, "value": charts.INK}
    layers = [
        layer("rect", where | {"fill": {"field": "share", "type": "quantitative", "scale": scale, "legend": None}}),
        *[layer("text", where | {"text": {"field": "images"}, "color": ink})] * few,
    ]
    grid = charts.panels([found.title(arm) for arm in matrices], layers, side, side, gap=30)
    grid["spec"]["view"] = {"stroke": charts.RULE}
    caption = f"Each best run on {wording.split_name(split)}. A darker cell holds a larger share of its true class."
    return Figure(f"confusion {split}", caption, charts.data(rows) | grid)
