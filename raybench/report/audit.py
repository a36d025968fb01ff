"""What the audit found, in words that the page and the terminal share."""

from typing import Any

import pandas as pd

from raybench.report.wording import MISSING, count, number

SHORTCUT = 0.1
"""A probe is flagged when its whole interval lies this fraction of the way from chance to a perfect score."""

EVIDENCE = {
    "file properties": "file properties",
    "border": "the border",
    "outside the mask": "what is outside the mask",
}


def counts(samples: pd.DataFrame) -> pd.DataFrame:
    """Images per class and split, the splits in the order in which they are used."""
    found = samples.fillna({"label": MISSING}).value_counts(["label", "split"]).unstack(fill_value=0).sort_index()
    rank = {"train": 0, "val": 1, "test": 2, "excluded": 4}
    return found[sorted(found, key=lambda split: (rank.get(split, 3), split))]


def duplicates_sentence(duplicates: pd.DataFrame) -> str:
    if duplicates.empty:
        return "No duplicates were found."
    exact, disputed = int(duplicates["exact"].sum()), len(conflicts(duplicates))
    found = f"Duplicates: {count(exact, 'exact pair')} and {count(len(duplicates) - exact, 'near pair')}"
    return f"{found}, {disputed or 'none'} with conflicting labels."


def conflicts(duplicates: pd.DataFrame) -> pd.DataFrame:
    return duplicates[duplicates["label_a"] != duplicates["label_b"]]


def is_shortcut(probe: Any) -> bool:
    return bool(probe.ci_low > probe.chance + SHORTCUT * (1 - probe.chance))


def shortcut_sentence(probe: Any) -> str:
    """A row of `shortcuts` in words."""
    score, low, high, chance = (number(x, "accuracy") for x in (probe.score, probe.ci_low, probe.ci_high, probe.chance))
    figures = f"balanced accuracy {score} % (95 % interval {low} to {high}; chance is {chance})"
    if is_shortcut(probe):
        return (
            f"The class can be told from {EVIDENCE[probe.probe]} alone: {figures}. "
            "A classifier may learn this shortcut in place of the disease."
        )
    return f"There is no clear sign that the class can be told from {EVIDENCE[probe.probe]} alone: {figures}."
