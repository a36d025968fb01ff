"""Scores within each value of the columns in `data.subgroups`."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from raybench.report import wording
from raybench.report.answer import ARM
from raybench.report.blocks import LONG, Block, Table, folded
from raybench.report.overview import Overview
from raybench.stats.assessment import Row

PREFIX = "subgroup_"
MAX_VALUES = 12
UNKNOWN = "(not given)"


def subgroups(overview: Overview) -> Iterator[Block]:
    samples = overview.results.samples
    columns = [name for name in samples if name.startswith(PREFIX)]
    for index, split in enumerate(overview.splits):
        for column in columns:
            values = samples.set_index("sample_id")[column].reindex(overview.panel.samples)
            if table := _table(overview, split, column.removeprefix(PREFIX), values):
                title = f"By {column.removeprefix(PREFIX)} on {wording.split_name(split)}"
                yield from folded(title, [table], when=index > 0 or len(table.shown) > LONG)


def _table(overview: Overview, split: str, name: str, values: pd.Series) -> Table | None:
    """`values` are those of the panel's samples."""
    tested = values.iloc[overview.panel.splits[split].samples]
    if tested.isna().all():
        return None
    sizes = tested.fillna(UNKNOWN).value_counts()
    rows = [
        {"split": split, "subgroup": name, "value": value} | row
        for value in sorted(sizes.index[:MAX_VALUES])
        for row in _scores(overview, split, values.fillna(UNKNOWN) == value)
    ]
    estimates = pd.DataFrame(rows)
    shown: dict[tuple[str, ...], dict[str, str]] = {}
    for row in estimates.itertuples():
        key = (row.value, row.model, row.scenario, f"{row.groups:,}")
        cells = shown.setdefault(key, dict(zip(["subgroup", *ARM, f"{overview.unit}s"], key, strict=True)))
        heading = wording.metric_heading(row.metric, overview.positive)
        cells[heading] = wording.interval(row.mean, row.ci_low, row.ci_high, row.metric)
    caption = (
        f"Scores by {name} on {wording.split_name(split)}, with 95 % intervals that allow for seeds and "
        f"{overview.unit}s. They describe, and are not corrected for the number of subgroups."
    )
    if len(sizes) > MAX_VALUES:
        caption += f" These are the {MAX_VALUES} most frequent of {len(sizes):,} values."
    texts = pd.DataFrame(shown.values()).fillna(wording.MISSING)
    return Table(f"subgroups {name} {split}", caption, estimates, texts, names=3)


def _scores(overview: Overview, split: str, chosen: pd.Series) -> Iterator[Row]:
    part = overview.panel.splits[split].subgroup(chosen.to_numpy(bool))
    for (model, scenario), whole in overview.assessments[split].items():
        assessment = replace(whole, split=part)
        for metric in dict.fromkeys(part.deciding(name, whole.positive) for name in (overview.metric, "auc")):
            yield {"model": model, "scenario": scenario, "groups": part.groups} | assessment.score(metric)
