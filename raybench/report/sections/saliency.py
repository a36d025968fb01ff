"""Where classifiers look."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import wording
from raybench.report.answer import ARM
from raybench.report.blocks import LONG, Block, Table, folded
from raybench.report.overview import Overview
from raybench.report.sections.pictures import sheets
from raybench.stats.intervals import over_runs


def saliency(overview: Overview) -> Iterator[Block]:
    yield from sheets(overview, "saliency")
    if len(attention := overview.in_order(overview.results.attention)):
        table = _attention(attention)
        yield from folded("Attention inside the mask", [table], when=len(table.shown) > LONG)


def _attention(attention: pd.DataFrame) -> Table:
    estimates = pd.DataFrame(
        dict(zip([*ARM, "split", "method"], key, strict=True))
        | over_runs(runs.groupby("fold" if "fold" in runs else "seed")["inside"].mean().to_numpy())._asdict()
        | {"area": runs["area"].mean()}
        for key, runs in attention.groupby([*ARM, "split", "method"], sort=False)
    )
    rows = list(estimates.itertuples())
    shown = estimates[[*ARM, "split"]].assign(
        **{
            "attention inside %": [wording.interval(row.mean, row.ci_low, row.ci_high, "share") for row in rows],
            "mask's area %": [wording.number(row.area, "share") for row in rows],
        }
    )
    caption = (
        f"The share of attention ({wording.listing(sorted(set(attention['method'])))}) inside the mask, with a 95 % t "
        "interval where several seeds or folds were measured. Evenly spread attention would equal the mask's area."
    )
    return Table("attention", caption, estimates, shown, names=3)
