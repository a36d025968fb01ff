"""The one rule by which the report, its pictures, `predict` and `export` choose a run."""

import pandas as pd


def ranked(runs: pd.DataFrame) -> pd.DataFrame:
    """`runs` from the highest validation `score` down. A tie goes to the lowest `fold`, then to the lowest `seed`."""
    order = [column for column in ("score", "fold", "seed") if column in runs]
    # Rounding keeps a tie a tie when the same sum is taken in another order.
    return runs.sort_values(order, key=lambda each: -each.round(12) if each.name == "score" else each, kind="stable")
