"""The metrics of every model and scenario."""

from collections.abc import Iterator, Sequence

import pandas as pd

from raybench.report import wording
from raybench.report.answer import ARM
from raybench.report.blocks import LONG, Block, Table, folded
from raybench.report.overview import Overview


def scores(overview: Overview) -> Iterator[Block]:
    if not overview.splits:
        return
    estimates = {split: _estimates(overview, split) for split in overview.splits}
    yield _headline(overview, pd.concat(estimates.values(), ignore_index=True))
    for index, (split, own) in enumerate(estimates.items()):
        where, note = wording.split_name(split), _note(overview, split)
        caption = f"Means on {where}, with 95 % intervals that allow for {overview.chance}. {note}"
        means = Table(f"metrics {split}", caption, own, by_arm(own, headings(overview, own)), names=2)
        best = folded("Best runs, as the papers report them", [_best(overview, split, note)], when=index == 0)
        yield from folded(f"Every metric on {where}", [means, *best], when=index > 0 or len(overview.arms) > LONG)


def by_arm(estimates: pd.DataFrame, headings: Sequence[str]) -> pd.DataFrame:
    """Rows of `metric`, `mean`, `ci_low` and `ci_high` as texts, with a row per model and scenario."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row, heading in zip(estimates.itertuples(), headings, strict=True):
        text = wording.interval(row.mean, row.ci_low, row.ci_high, row.metric)
        rows.setdefault((row.model, row.scenario), {})[heading] = text
    columns = list(dict.fromkeys(headings))
    cells = [[*arm, *(texts.get(name, wording.MISSING) for name in columns)] for arm, texts in rows.items()]
    return pd.DataFrame(cells, columns=[*ARM, *columns])


def headings(overview: Overview, estimates: pd.DataFrame) -> list[str]:
    return [wording.metric_heading(metric, overview.positive) for metric in estimates["metric"]]


def _estimates(overview: Overview, split: str) -> pd.DataFrame:
    return overview.assess(split, lambda assessment: map(assessment.score, overview.distinct_metrics(split)))


def _note(overview: Overview, split: str) -> str:
    if split in overview.one_class:
        return f"All its images are {overview.one_class[split]}, so this is the sensitivity for that class."
    by_class = ("precision", "recall", "f1", "specificity", "auc", "auprc")
    names = [
        wording.metric_name(name, overview.positive) for name in overview.distinct_metrics(split) if name in by_class
    ]
    subject = f"those of the class {overview.positive}" if overview.positive else "means over the classes"
    return f"The {wording.listing(names)} are {subject}."


def _headline(overview: Overview, estimates: pd.DataFrame) -> Table:
    deciding = estimates["split"].map({split: overview.deciding(split) for split in overview.splits})
    estimates = estimates[(estimates["metric"] == deciding) | (estimates["metric"] == "auc")].reset_index(drop=True)
    titles = [
        f"{name} ({split})" for name, split in zip(headings(overview, estimates), estimates["split"], strict=True)
    ]
    caption = (
        f"The scores to quote, per {overview.results.study['score_by']}: means over "
        f"{wording.design(overview.metrics)}, with 95 % intervals that allow for {overview.chance}."
    )
    return Table("scores", caption, estimates, by_arm(estimates, titles), names=2)


def _best(overview: Overview, split: str, note: str) -> Table:
    metrics = overview.metrics
    best = metrics[(metrics["split"] == split) & metrics["metric"].isin(overview.distinct_metrics(split))]
    best = best.merge(overview.best)
    shown = by_arm(best.assign(mean=best["value"], ci_low=None, ci_high=None), headings(overview, best))
    part = "its fold of " if overview.folds and overview.panel.splits[split].disjoint else ""
    caption = f"The run that was best on validation, scored on {part}{wording.split_name(split)}. {note}"
    return Table(f"best runs {split}", caption, best, shown, names=2)
