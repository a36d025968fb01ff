"""ROC and precision-recall curves on a fixed grid, so that those of several runs can be averaged."""

import numpy as np

from raybench.stats.ranking import Ranking

GRIDS = {"roc": np.linspace(0, 1, 31) ** 2, "precision-recall": np.linspace(0, 1, 31)}
"""False positive rates, closest where the curve is steep; and recalls."""
BLOCKS = 20
"""The jackknife leaves out blocks of patients: a point of a curve is a quantile, on which single ones have no grip."""
MAX_THRESHOLDS = 500


def curve(kind: str, ranking: Ranking, blocks: np.ndarray) -> np.ndarray:
    """Sensitivity or precision as [1 + blocks, grid]: for all images, then without each image's block in turn."""
    grid, samples = GRIDS[kind], blocks.max() + 2
    size = min(len(ranking.thresholds), MAX_THRESHOLDS)
    # Thresholds are merged by how far along the ROC curve they lie, which keeps the detail of a rare class.
    along = ranking.rank
    if size < len(ranking.thresholds):
        rates = sum(counts.cumsum() / max(1, counts.sum()) for counts in (ranking.positives, ranking.negatives))
        along = (np.asarray(rates) * (size - 1) / 2).astype(int)[ranking.rank]
    cells = ((blocks + 1) * 2 + ranking.is_positive) * (size + 1) + along + 1
    own = np.bincount(cells, minlength=samples * 2 * (size + 1)).reshape(samples, 2, -1).cumsum(-1)
    points = np.full((samples, len(grid)), np.nan)
    for row, (false, true) in zip(points, own.sum(0) - own, strict=True):
        if not (false[-1] and true[-1]):
            continue
        if kind == "roc":
            row[:] = np.interp(grid, false / false[-1], true / true[-1])
        else:
            reached = np.searchsorted(true, np.maximum(grid * true[-1] - 1e-9, 0.5))
            row[:] = true[reached] / (true[reached] + false[reached])
    return points
