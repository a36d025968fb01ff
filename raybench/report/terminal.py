"""The summaries printed at the end of a command. Names go in as `Text`, so that none is read as markup."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from raybench.report import audit, wording
from raybench.report.answer import ARM, Answer, held_out
from raybench.report.cautions import cautions
from raybench.report.overview import Overview, in_order

if TYPE_CHECKING:
    from raybench.results.loading import Results
    from raybench.stats.comparison import Comparison

LISTED = 16
"""The most rows of one kind. The page and the tables have the rest."""
MARKS = {
    "better": Text("▲", "blue"),
    "worse": Text("▼", "dark_orange"),
    "equivalent": Text("="),
    "no gain": Text("≤"),
    "inconclusive": Text("?"),
}


def summary(results: Results) -> RenderableType:
    overview = Overview(results)
    parts = list(_answer(overview.answer))
    parts += [Text(f"Warning: {caution}", "yellow") for caution in cautions(overview)]
    parts += _listed([wording.failure_sentence(row) for row in results.failures.itertuples()], "failures", "red")
    if results.provenance["synthetic"]:
        parts.append(Text(wording.SYNTHETIC, "yellow"))
    return Group(*parts)


def comparison_summary(comparison: Comparison, positive: str | None = None) -> RenderableType:
    scenarios = list(dict.fromkeys([*comparison.verdicts["baseline"], *comparison.best["scenario"]]))
    metrics, verdicts = (in_order(table, scenarios) for table in (comparison.metrics, comparison.verdicts))
    unit = "case" if any(note.topic == "leakage" for note in comparison.notes) else "patient"
    answer = Answer(comparison.metric, positive, metrics, verdicts.assign(control=False), unit)
    notes = [
        Text(f"Warning: {note}", "yellow") if note.topic == "leakage" else Text(str(note)) for note in comparison.notes
    ]
    return Group(*_answer(answer), *notes)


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


def _answer(answer: Answer) -> Iterator[RenderableType]:
    """Scores and verdicts, as far as they fit a screen, and then the answer."""
    metrics, splits = answer.metrics, held_out(answer.metrics)
    arms = len(metrics[ARM].drop_duplicates())
    brief = max(arms * len(splits), len(answer.verdicts)) > LISTED
    if arms > LISTED:
        validation = metrics[(metrics["split"] == "val") & (metrics["metric"] == answer.metric)]
        if len(validation):
            leaders = validation.groupby(ARM, sort=False)["value"].mean().nlargest(LISTED).index
            metrics = metrics[pd.MultiIndex.from_frame(metrics[ARM]).isin(leaders)]
            yield Text(f"The {LISTED} best of {arms} on validation. The tables have them all.")
    for split in splits[:1] if brief else splits:
        yield from _scores(metrics, split, answer.metric, answer.positive)
        verdicts = answer.verdicts[answer.verdicts["split"] == split]
        if 0 < len(verdicts) <= LISTED:
            yield Text(f"Verdicts on {split}", "bold")
            yield verdict_table(verdicts, answer.positive)
    yield Text("Answer", "bold")
    yield from map(Text, answer.paragraphs())


def verdict_table(verdicts: pd.DataFrame, positive: str | None = None) -> Table:
    names = [name for name in ("study", "metric", "model") if name in verdicts and verdicts[name].nunique() > 1]
    names += ["scenario", "baseline"]
    gain = wording.gain_heading(verdicts["metric"].iloc[0], positive) if verdicts["metric"].nunique() == 1 else "gain"
    table = _table([*names, "verdict"], [f"{gain} [95\N{NO-BREAK SPACE}% interval]", "adjusted p"], [])
    for row in verdicts.itertuples():
        verdict = Text.assemble(MARKS[row.verdict], "\N{NO-BREAK SPACE}", wording.verdict_name(row))
        figures = map(Text, [wording.gain(row), wording.probability(row.p_adjusted)])
        table.add_row(*(Text(getattr(row, name)) for name in names), verdict, *figures)
    table.columns[-2].max_width = 24
    return table


def _scores(metrics: pd.DataFrame, split: str, deciding: str, positive: str | None) -> Iterator[RenderableType]:
    metrics = metrics[metrics["split"] == split]
    spread = "mean ± sd over " if metrics.duplicated([*ARM, "metric"]).any() else ""
    models = list(metrics["model"].unique())
    keys = ARM if len(models) > 1 else ["scenario"]
    subject = "" if len(models) > 1 else f" of {models[0]}"
    yield Text(f"Results{subject} on {split}, {spread}{wording.design(metrics)}", "bold")
    # More columns would not fit 80 characters.
    names = [name for name in dict.fromkeys(["accuracy", deciding, "auc"]) if name in set(metrics["metric"])]
    rows = []
    spreads = metrics.groupby([*ARM, "metric"], sort=False)["value"].agg(["mean", "std"]).to_dict("index")
    for arm in dict.fromkeys(key[:2] for key in spreads):
        rows.append([*arm[-len(keys) :], *(_spread(name, **spreads[*arm, name]) for name in names)])
    table = _table(keys, [wording.metric_heading(name, positive) for name in names], rows)
    table.columns[len(keys) + (names.index(deciding) if deciding in names else 0)].style = "bold"
    yield table


def _spread(metric: str, mean: float, std: float) -> str:
    return wording.number(mean, metric) + (f" ± {wording.number(std, metric)}" if pd.notna(std) else "")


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
