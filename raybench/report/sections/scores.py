"""The metrics of every model and scenario."""

from collections.abc import Iterator, Sequence

import pandas as pd

from raybench.report import wording
from raybench.report.blocks import LONG, Block, Table, folded
from raybench.report.overview import ARM, Overview
from raybench.stats.assessment import bounded
from raybench.stats.intervals import over_seeds


def scores(found: Overview) -> Iterator[Block]:
    if not found.splits:
        return
    yield _headline(found)
    subject = f"those of the class {found.positive}" if found.positive else "means over the classes"
    note = f"Precision, {wording.metric_name('recall', found.positive)}, F1, specificity and AUC are {subject}."
    for place, split in enumerate(found.splits):
        metrics, where = found.metrics[found.metrics["split"] == split], wording.split_name(split)
        means = _means(found, metrics, split, note)
        best = folded("Best runs, as the papers report them", [_best(found, metrics, split, note)], when=place == 0)
        yield from folded(f"Every metric on {where}", [means, *best], when=place > 0 or len(found.arms) > LONG)


def by_arm(estimates: pd.DataFrame, headings: Sequence[str]) -> pd.DataFrame:
    """Rows of `metric`, `mean`, `ci_low` and `ci_high` as texts, with a row per model and scenario."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row, heading in zip(estimates.itertuples(), headings, strict=True):
        text = wording.interval(row.mean, row.ci_low, row.ci_high, row.metric)
        rows.setdefault((row.model, row.scenario), {})[heading] = text
    columns = list(dict.fromkeys(headings))
    cells = [[*arm, *(texts.get(name, wording.MISSING) for name in columns)] for arm, texts in rows.items()]
    return pd.DataFrame(cells, columns=[*ARM, *columns])


def headings(found: Overview, estimates: pd.DataFrame) -> list[str]:
    return [wording.metric_heading(metric, found.positive) for metric in estimates["metric"]]


def _headline(found: Overview) -> Table:
    metrics = list(dict.fromkeys([found.metric, "auc"]))
    estimates = pd.concat(
        (found.assess(split, lambda assessment: map(assessment.score, metrics)) for split in found.splits),
        ignore_index=True,
    )
    titles = [f"{name} ({split})" for name, split in zip(headings(found, estimates), estimates["split"], strict=True)]
    caption = (
        "The scores to quote: means with 95 % intervals that allow for both seeds and test images "
        "(Obuchowski-Rockette)."
        if found.metrics["seed"].nunique() > 1
        else "One seed's scores, with 95 % jackknife intervals that allow for test images but not for seeds."
    )
    return Table("scores", caption, estimates, by_arm(estimates, titles), names=2)


def _means(found: Overview, metrics: pd.DataFrame, split: str, note: str) -> Table:
    estimates = pd.DataFrame(
        {"split": split, "model": model, "scenario": scenario, "metric": metric}
        | bounded(over_seeds(values.to_numpy()), metric)
        for (model, scenario, metric), values in metrics.groupby([*ARM, "metric"], sort=False)["value"]
    )
    caption = (
        f"Means on {wording.split_name(split)}, with 95 % t intervals over seeds. "
        f"These take the test images as given. {note}"
    )
    return Table(f"metrics {split}", caption, estimates, by_arm(estimates, headings(found, estimates)), names=2)


def _best(found: Overview, metrics: pd.DataFrame, split: str, note: str) -> Table:
    best = metrics.merge(found.best)
    shown = by_arm(best.assign(mean=best["value"], ci_low=None, ci_high=None), headings(found, best))
    caption = f"The run that was best on validation, scored on {wording.split_name(split)}. {note}"
    return Table(f"best runs {split}", caption, best, shown, names=2)
