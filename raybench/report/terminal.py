"""The summary printed at the end of a command. Names go in as `Text`, so that none is read as markup."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from raybench.report import audit, wording
from raybench.report.scores import held_out, in_order, tabulate

if TYPE_CHECKING:
    import pandas as pd

    from raybench.results import Results
    from raybench.stats.comparison import Comparison

LISTED = 20
MARKS = {
    "better": Text("▲", "blue"),
    "worse": Text("▼", "dark_orange"),
    "equivalent": Text("="),
    "inconclusive": Text("?"),
}


def summary(results: Results) -> RenderableType:
    scenarios, generated = list(results.study["scenarios"]), wording.generator_scenarios(results)
    parts = list(_findings(results.metrics, results.verdicts, results.study["metric"], scenarios, generated))
    parts += [Text(wording.failure_sentence(row), "red") for row in results.failures.itertuples()]
    if results.provenance["synthetic"]:
        parts.append(Text(wording.SYNTHETIC, "yellow"))
    return Group(*parts)


def comparison_summary(comparison: Comparison) -> RenderableType:
    scenarios = list(dict.fromkeys([*comparison.verdicts["baseline"], *comparison.best["scenario"]]))
    return Group(*_findings(comparison.metrics, comparison.verdicts, comparison.metric, scenarios, ()))


def audit_summary(
    samples: pd.DataFrame, duplicates: pd.DataFrame, shortcuts: pd.DataFrame, notes: Sequence[str]
) -> RenderableType:
    counts = audit.counts(samples)
    rows = [(label, *(f"{n:,}" for n in row)) for label, *row in counts.itertuples()]
    parts: list[RenderableType] = [_table(["class"], list(counts), rows), Text(audit.duplicates_sentence(duplicates))]
    conflicts = audit.conflicts(duplicates)
    for pair in conflicts.head(LISTED).itertuples():
        parts.append(Text(f"  {pair.sample_a} ({pair.label_a}) shows {pair.sample_b} ({pair.label_b})", "yellow"))
    if len(conflicts) > LISTED:
        parts.append(Text(f"  and {len(conflicts) - LISTED:,} more, all in duplicates.parquet", "yellow"))
    for probe in shortcuts.itertuples():
        sentence = audit.shortcut_sentence(probe)
        parts.append(Text(f"Warning: {sentence}", "yellow") if audit.is_shortcut(probe) else Text(sentence))
    return Group(*parts, *map(Text, notes))


def _table(names: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in names:
        table.add_column(Text(heading), overflow="fold")
    for heading in numbers:
        table.add_column(Text(heading), justify="right")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _findings(
    metrics: pd.DataFrame,
    verdicts: pd.DataFrame,
    metric: str,
    scenarios: Sequence[str],
    generated: Collection[str],
) -> Iterator[RenderableType]:
    metrics, verdicts = in_order(metrics, scenarios), in_order(verdicts, scenarios)
    for split in held_out(metrics):
        seeds = metrics["seed"].nunique()
        yield Text(f"Results on {split}, " + (f"mean ± sd over {seeds} seeds" if seeds > 1 else "one seed"), "bold")
        # More columns would not fit 80 characters. The page and the tables have every metric.
        shown = metrics["metric"].isin([metric, "accuracy", "auc"])
        yield _scores(metrics[shown & (metrics["split"] == split)], metric)
        for model, rows in verdicts[verdicts["split"] == split].groupby("model"):
            yield Text(f"Verdicts for {model}", "bold")
            yield _verdicts(rows, generated)
            yield Text()
    if caveat := wording.caveat(metrics, verdicts):
        yield Text(caveat)


def _scores(metrics: pd.DataFrame, deciding: str) -> Table:
    scores = tabulate(metrics)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ("model", "scenario"):
        table.add_column(heading, overflow="fold")
    for name in scores.metrics:
        table.add_column(wording.metric_heading(name), justify="right", style="bold" if name == deciding else "")
    for arm, texts in scores.rows.items():
        table.add_row(*map(Text, (*arm, *texts)))
    return table


def _verdicts(verdicts: pd.DataFrame, generated: Collection[str]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for row in verdicts.itertuples():
        table.add_row(MARKS[row.verdict], Text(wording.verdict_sentence(row, generated)))
    return table
