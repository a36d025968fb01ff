"""The numbers and sentences that the page and the terminal share. All of it is plain text."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from raybench.results import Results

SYNTHETIC = "Synthetic data: these images are generated phantoms, and the results say nothing about real ones."

MISSING = "–"

_TWO_SEEDS = "With only two seeds, chance passes for a difference more often than p says. Use three or more."
_ABBREVIATIONS = ("auc", "f1", "mcc")
_NOT_PERCENTAGES = ("auc", "mcc")
_RELATIONS = {
    "better": "is better than",
    "worse": "is worse than",
    "equivalent": "is equivalent to",
    "inconclusive": "cannot be told from",
}


def metric_name(metric: str) -> str:
    return metric.upper() if metric in _ABBREVIATIONS else metric.replace("_", " ")


def metric_heading(metric: str) -> str:
    return metric_name(metric) + ("" if metric in _NOT_PERCENTAGES else "\N{NO-BREAK SPACE}%")


def number(value: float, metric: str, sign: str = "") -> str:
    """A metric's value, as a percentage where that is the custom. `sign` is "+" for a difference."""
    if pd.isna(value):
        return MISSING
    text = f"{value:{sign}z.3f}" if metric in _NOT_PERCENTAGES else f"{100 * value:{sign}z.1f}"
    return text.replace("-", "−")


def amount(value: float, metric: str, sign: str = "+") -> str:
    """A difference with its unit."""
    return number(value, metric, sign) + ("" if metric in _NOT_PERCENTAGES else " points")


def probability(p: float) -> str:
    if pd.isna(p):
        return MISSING
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def generator_scenarios(results: Results) -> set[str]:
    """The scenarios that add images from a trained generator."""
    generators = set(results.snapshots["source"])
    return {name for name, scenario in results.study["scenarios"].items() if generators & set(scenario["add"])}


def verdict_sentence(row: Any, generated: Collection[str]) -> str:
    """A row of `verdicts` in words. A generator is trained once, so the claim is only about that one."""
    scenario, baseline = (
        f"{name} (with this generator)" if name in generated else name for name in (row.scenario, row.baseline)
    )
    claim = f"{scenario} {_RELATIONS[row.verdict]} {baseline}"
    if row.verdict == "equivalent":
        claim += f" within ±{amount(row.margin, row.metric, sign='')}"
    if pd.notna(row.difference):
        claim += f": {metric_name(row.metric)} {amount(row.difference, row.metric)}"
    if pd.notna(row.note):
        claim += f". No test was possible: {row.note}"
    else:
        low, high = (number(end, row.metric, "+") for end in (row.ci_low, row.ci_high))
        p = probability(row.p_adjusted)
        claim += f" (95 % interval {low} to {high}, adjusted p {p if p.startswith('<') else f'= {p}'})"
    return f"{claim}. Settling it would take more {row.needs}." if pd.notna(row.needs) else f"{claim}."


def caveat(metrics: pd.DataFrame, verdicts: pd.DataFrame) -> str | None:
    """Why there are no verdicts, or why they deserve less trust than usual."""
    seeds = metrics["seed"].nunique()
    if not verdicts.empty:
        return _TWO_SEEDS if seeds == 2 else None
    if metrics.empty:
        return "No verdict: no scenario finished all its runs."
    if set(metrics["split"]) == {"val"}:
        return "No verdict: there are only validation images, and a verdict needs a test set."
    if seeds == 1:
        return "No verdict: one seed cannot tell a better scenario from a luckier run. Use three or more."
    return "No verdict: no scenario has a baseline with results to be judged against."


def failure_sentence(row: Any) -> str:
    """A row of `failures` in words."""
    lost = f" ({row.scenario} gets no verdict for {row.model})" if pd.notna(row.scenario) else ""
    return f"{row.stage} {row.name} failed{lost}: {row.error}"
