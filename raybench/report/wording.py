"""The numbers and sentences that the page and the terminal share. All of it is plain text."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from raybench.results.tables import MARKED
from raybench.stats.verdict import MIN_SEEDS

SYNTHETIC = "Synthetic data: these images are generated phantoms, and the results say nothing about real ones."

MISSING = "–"
OUT_OF_REACH = 100
"""A study that would have to grow by more than this factor is not given a size."""

_NAMES = {"auc": "AUC", "auprc": "AUPRC", "f1": "F1", "mcc": "MCC", "brier": "Brier score"}
_NOT_PERCENTAGES = ("auc", "auprc", "mcc", "brier")
_RELATIONS = {
    "better": "is better than",
    "worse": "is worse than",
    "equivalent": "is equivalent to",
    "no gain": "brings no gain over",
    "inconclusive": "cannot be told from",
}


def printable(text: str) -> str:
    """Without the characters that SVG, LaTeX or UTF-8 cannot hold."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)


def metric_name(metric: str, positive: str | None = None) -> str:
    if metric == "recall" and positive is not None:
        return "sensitivity"
    return _NAMES.get(metric, metric.replace("_", " "))


def metric_heading(metric: str, positive: str | None = None) -> str:
    return metric_name(metric, positive) + ("" if metric in _NOT_PERCENTAGES else "\N{NO-BREAK SPACE}%")


def gain_heading(metric: str, positive: str | None = None) -> str:
    return f"gain in {metric_name(metric, positive)}" + ("" if metric in _NOT_PERCENTAGES else ", points")


def split_name(split: str) -> str:
    return {"test": "the test set", MARKED: "the marked test images"}.get(split, split)


def factor(metric: str) -> int:
    """100 where the custom is a percentage."""
    return 1 if metric in _NOT_PERCENTAGES else 100


def number(value: float, metric: str, sign: str = "") -> str:
    """A metric's value. `sign` is "+" for a difference."""
    if pd.isna(value):
        return MISSING
    return f"{factor(metric) * value:{sign}z.{3 if metric in _NOT_PERCENTAGES else 1}f}".replace("-", "−")


def interval(value: float, low: float, high: float, metric: str, sign: str = "") -> str:
    ends = "" if pd.isna(low) else f" [{number(low, metric, sign)}, {number(high, metric, sign)}]"
    return number(value, metric, sign) + ends


def gain(verdict: Any) -> str:
    """The difference in a row of `verdicts`, with its interval."""
    return interval(verdict.difference, verdict.ci_low, verdict.ci_high, verdict.metric, "+")


def amount(value: float, metric: str, sign: str = "+") -> str:
    """A difference with its unit."""
    return number(value, metric, sign) + ("" if metric in _NOT_PERCENTAGES else " points")


def probability(p: float) -> str:
    if pd.isna(p):
        return MISSING
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def plain(value: Any) -> str:
    """A setting or a measurement of any type, with numbers to four digits."""
    if isinstance(value, Mapping):
        for form, glue in (("grid", " / "), ("range", " to "), ("integers", " to ")):
            if form in value:
                return glue.join(map(plain, value[form])) + (" on a log scale" if value.get("log") else "")
        return ", ".join(f"{name} {plain(each)}" for name, each in value.items() if each is not None)
    if isinstance(value, list | tuple):
        return "; ".join(map(plain, value))
    if pd.isna(value):
        return MISSING
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.4g}"
    return str(value)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(items: Collection[str], limit: int | None = None) -> str:
    """As in `a, b and 3 more`."""
    shown = list(items)[:limit]
    *first, last = shown if len(shown) == len(items) else [*shown, f"{len(items) - len(shown)} more"]
    return f"{', '.join(first)} and {last}" if first else last


def design(metrics: pd.DataFrame) -> str:
    """As in `5 folds × 3 seeds`."""
    return " × ".join(count(metrics[name].nunique(), name) for name in ("fold", "seed") if name in metrics)


def evidence(row: Any, positive: str | None = None) -> str:
    """The figures of a row of `verdicts`."""
    if pd.isna(row.difference):
        return f"no test was possible, as {row.note}"
    figures = f"{metric_name(row.metric, positive)} {amount(row.difference, row.metric)}"
    if pd.notna(row.note):
        return f"{figures}; no test was possible, as {row.note}"
    low, high = (number(end, row.metric, "+") for end in (row.ci_low, row.ci_high))
    p = probability(row.p_adjusted)
    return f"{figures} (95 % interval {low} to {high}, adjusted p {p if p.startswith('<') else f'= {p}'})"


def needed(row: Any, unit: str) -> str:
    """What would settle an inconclusive row of `verdicts`. `unit` is what its groups are."""
    sizes = []
    if pd.notna(row.needs_groups):
        if row.needs_groups > OUT_OF_REACH * row.groups:
            return f"over {OUT_OF_REACH} times the test {unit}s"
        sizes.append(f"{count(row.needs_groups, f'test {unit}')} (now {row.groups:,})")
    if pd.notna(row.needs_seeds):
        sizes.append(count(row.needs_seeds, "seed"))
    return f"about {listing(sizes)}" if sizes else f"more {row.needs}"


def verdict_sentence(row: Any, one_generator: Collection[str], positive: str | None, unit: str) -> str:
    """A row of `verdicts`, with a further column `control`, in words.

    The scenarios in `one_generator` use a generator that was trained once, so the claim is only about that one.
    """
    scenario, baseline = (qualified(name, one_generator) for name in (row.scenario, row.baseline))
    if row.control:
        scenario += ", a control that differs from its baseline only in its seeds,"
    claim = f"{scenario} {_RELATIONS[row.verdict]} {baseline}"
    if row.verdict == "equivalent":
        claim += f" within ±{amount(row.margin, row.metric, sign='')}"
    claim += f": {evidence(row, positive)}."
    if row.control:
        return f"{claim} That is a false alarm." if row.verdict in ("better", "worse") else claim
    return f"{claim} Settling it would take {needed(row, unit)}." if pd.notna(row.needs) else claim


def verdict_name(row: Any) -> str:
    return f"{row.verdict} (control)" if row.control else str(row.verdict)


def qualified(scenario: str, one_generator: Collection[str]) -> str:
    return f"{scenario} (with this generator)" if scenario in one_generator else scenario


def no_verdict(metrics: pd.DataFrame) -> str:
    """Why there is none."""
    if metrics.empty:
        return "No verdict: no scenario finished all its runs."
    if set(metrics["split"]) == {"val"}:
        return "No verdict: there are only validation images, and a verdict needs a test set."
    seeds = metrics["seed"].nunique()
    if seeds < MIN_SEEDS and ("fold" not in metrics or metrics["fold"].nunique() == 1):
        return (
            f"No verdict: {count(seeds, 'seed')} cannot tell a better scenario from a luckier run. "
            f"Use {MIN_SEEDS} or more, or folds."
        )
    return "No verdict: no scenario has a baseline with results to be judged against."


def failure_sentence(row: Any) -> str:
    """A row of `failures` in words."""
    lost = f" ({row.scenario} gets no verdict for {row.model})" if pd.notna(row.scenario) else ""
    return f"{row.stage} {row.name} failed{lost}" + (f": {row.error}" if pd.notna(row.error) else ".")
