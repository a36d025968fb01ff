"""The summaries printed at the end of a command. Names go in as `Text`, so that none is read as markup."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from raybench.report import audit, wording
from raybench.report.answer import answer
from raybench.report.overview import ARM, Overview, held_out, in_order

if TYPE_CHECKING:
    from raybench.results.loading import Results
    from raybench.stats.comparison import Comparison

LISTED = 16
"""The most rows of one kind. The page and the tables have the rest."""
MARKS = {
    "better": Text("▲", "blue"),
    "worse": Text("▼", "dark_orange"),
    "equivalent": Text("="),
    "inconclusive": Text("?"),
}


def summary(results: Results) -> RenderableType:
    found = Overview(results)
    if max(len(found.arms) * len(found.splits), len(found.verdicts)) <= LISTED:
        parts = list(_in_full(found.metrics, found.verdicts, found.metric, found.positive, found.sentence))
    else:
        parts = list(_in_brief(found))
    if caveat := wording.caveat(found.metrics, found.verdicts):
        parts.append(Text(caveat))
    parts += _listed([wording.failure_sentence(row) for row in results.failures.itertuples()], "failures", "red")
    if results.provenance["synthetic"]:
        parts.append(Text(wording.SYNTHETIC, "yellow"))
    return Group(*parts)


def comparison_summary(comparison: Comparison) -> RenderableType:
    scenarios = list(dict.fromkeys([*comparison.verdicts["baseline"], *comparison.best["scenario"]]))
    metrics, verdicts = (in_order(table, scenarios) for table in (comparison.metrics, comparison.verdicts))
    parts = _in_full(metrics, verdicts.assign(control=False), comparison.metric, None, wording.verdict_sentence)
    caveat = wording.caveat(metrics, verdicts)
    return Group(*parts, *([Text(caveat)] if caveat else []))


def audit_summary(
    samples: pd.DataFrame, duplicates: pd.DataFrame, shortcuts: pd.DataFrame, notes: Sequence[str]
) -> RenderableType:
    counts = audit.counts(samples)
    rows = [(label, *(f"{n:,}" for n in row)) for label, *row in counts.itertuples()]
    parts: list[RenderableType] = [_table(["class"], list(counts), rows), Text(audit.duplicates_sentence(duplicates))]
    conflicts = [
        f"  {pair.sample_a} is labelled {pair.label_a}, and its duplicate {pair.sample_b} {pair.label_b}"
        for pair in audit.conflicts(duplicates).itertuples()
    ]
    parts += _listed(conflicts, "duplicates", "yellow")
    for probe in shortcuts.itertuples():
        sentence = audit.shortcut_sentence(probe)
        parts.append(Text(f"Warning: {sentence}", "yellow") if audit.is_shortcut(probe) else Text(sentence))
    return Group(*parts, *map(Text, notes))


def _in_full(
    metrics: pd.DataFrame, verdicts: pd.DataFrame, metric: str, positive: str | None, sentence: Callable[[Any], str]
) -> Iterator[RenderableType]:
    for split in held_out(metrics):
        yield from _scores(metrics, split, metric, positive)
        for model, rows in verdicts[verdicts["split"] == split].groupby("model"):
            table = Table.grid(padding=(0, 1))
            table.add_column(no_wrap=True)
            table.add_column(overflow="fold")
            for row in rows.itertuples():
                table.add_row(MARKS[row.verdict], Text(sentence(row)))
            yield from (Text(f"Verdicts for {model}", "bold"), table, Text())


def _in_brief(found: Overview) -> Iterator[RenderableType]:
    metrics = found.metrics
    if len(found.arms) > LISTED:
        validation = metrics[(metrics["split"] == "val") & (metrics["metric"] == found.metric)]
        leaders = validation.groupby(ARM, sort=False)["value"].mean().nlargest(LISTED).index
        metrics = metrics[pd.MultiIndex.from_frame(metrics[ARM]).isin(leaders)]
        yield Text(f"The {LISTED} best of {len(found.arms)} on validation. The report has them all.")
    yield from _scores(metrics, found.splits[0], found.metric, found.positive)
    yield from map(Text, answer(found))


def _scores(metrics: pd.DataFrame, split: str, deciding: str, positive: str | None) -> Iterator[RenderableType]:
    seeds = metrics["seed"].nunique()
    yield Text(f"Results on {split}, " + (f"mean ± sd over {seeds} seeds" if seeds > 1 else "one seed"), "bold")
    # More columns would not fit 80 characters.
    names = [name for name in dict.fromkeys(["accuracy", deciding, "auc"]) if name in set(metrics["metric"])]
    rows = []
    for arm, own in metrics[metrics["split"] == split].groupby(ARM, sort=False):
        rows.append([*arm, *(_spread(own.loc[own["metric"] == name, "value"], name) for name in names)])
    table = _table(ARM, [wording.metric_heading(name, positive) for name in names], rows)
    table.columns[len(ARM) + names.index(deciding)].style = "bold"
    yield table


def _spread(values: pd.Series, metric: str) -> str:
    spread = values.std()
    return wording.number(values.mean(), metric) + (f" ± {wording.number(spread, metric)}" if pd.notna(spread) else "")


def _table(names: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in names:
        table.add_column(Text(heading), overflow="fold")
    for heading in numbers:
        table.add_column(Text(heading), justify="right")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _listed(lines: list[str], table: str, style: str) -> list[Text]:
    rest = [f"and {len(lines) - LISTED:,} more, all in {table}.parquet"] if len(lines) > LISTED else []
    return [Text(line, style) for line in (*lines[:LISTED], *rest)]
