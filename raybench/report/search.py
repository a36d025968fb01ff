"""How much tuning each scenario got, and whether a search's winner stands out."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod, sqrt
from typing import Any

import pandas as pd

from raybench.report.wording import amount, count


@dataclass(frozen=True)
class Search:
    source: str
    parameters: list[str]
    trials: list[dict[str, Any]]
    """Rows of `search`, the winner first and the rest by how far they got."""
    remark: str


def settings_tried(search: pd.DataFrame, scenarios: Mapping[str, Any]) -> dict[str, int]:
    """For each scenario, the number of settings that its sources' searches chose among."""
    sizes = search["source"].value_counts()
    return {name: prod(int(sizes.get(source, 1)) for source in scenario["add"]) for name, scenario in scenarios.items()}


def searches(search: pd.DataFrame, metric: str, validation_images: int) -> list[Search]:
    found = []
    for source, trials in search.groupby("source"):
        ranked = trials.sort_values(["selected", "epochs", "score"], ascending=False)
        settings = ranked.drop(columns=["source", "score", "epochs", "selected"]).dropna(axis=1, how="all")
        remark = _remark(ranked, metric, validation_images)
        found.append(Search(source, list(settings), ranked.to_dict("records"), remark))
    return found


def _remark(ranked: pd.DataFrame, metric: str, images: int) -> str:
    if not ranked["selected"].any():
        return "No setting was chosen."
    # A setting that was dropped early has a lower score for that reason alone.
    finalists = ranked.loc[ranked["epochs"] == ranked["epochs"].iloc[0], "score"]
    winner, others = finalists.iloc[0], finalists.iloc[1:].dropna()
    if others.empty:
        return "No other setting was trained as long as the winner, so its lead cannot be judged."
    # The binomial error is exact for accuracy and a rough guide for other metrics. MCC can be negative.
    noise = 2 * sqrt(abs(winner) * (1 - abs(winner)) / images)
    close = int((winner - others <= noise).sum())
    lead = f"The winner's lead of {amount(winner - others.max(), metric, sign='')}"
    limit = f"{amount(noise, metric, sign='')}, two binomial standard errors on {count(images, 'image')}"
    if close:
        return f"{lead} is within noise ({limit}): {count(close, 'other setting')} could as well have won."
    return f"{lead} is larger than noise ({limit})."
