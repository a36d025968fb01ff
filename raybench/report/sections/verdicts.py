"""The opening: the answer, what casts doubt on it, and a forest plot."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import wording
from raybench.report.blocks import LONG, Alert, Block, Bullets, Figure, Table, folded
from raybench.report.cautions import cautions
from raybench.report.forest import CAPTION, forest
from raybench.report.overview import Overview


def opening(overview: Overview) -> Iterator[Block]:
    yield from overview.answer.paragraphs()
    yield from map(Alert, cautions(overview))
    for index, split in enumerate(overview.splits):
        verdicts, where = overview.verdicts[overview.verdicts["split"] == split], wording.split_name(split)
        if len(verdicts):
            blocks = [_forest(overview, verdicts, split), *folded("Every verdict", _every(overview, verdicts, split))]
            yield from folded(f"Verdicts on {where}", blocks, when=index > 0)


def failures(overview: Overview) -> list[Block]:
    lines = [wording.failure_sentence(row) for row in overview.results.failures.itertuples()]
    return folded(wording.count(len(lines), "failure"), [Bullets(lines)] if lines else [], when=len(lines) > LONG)


def _every(overview: Overview, verdicts: pd.DataFrame, split: str) -> Iterator[Block]:
    rows = list(verdicts.itertuples())
    yield Bullets(
        [(f"{row.model}: " if len(overview.models) > 1 else "") + overview.answer.sentence(row) for row in rows]
    )
    shown = verdicts[["model", "scenario", "baseline"]].assign(
        **{
            wording.gain_heading(rows[0].metric, overview.positive): [wording.gain(row) for row in rows],
            "adjusted p": [wording.probability(row.p_adjusted) for row in rows],
            "verdict": [wording.verdict_name(row) for row in rows],
        }
    )
    caption = f"Verdicts on {wording.split_name(split)}, with 95 % intervals and Holm's adjusted p-values."
    yield Table(f"verdicts {split}", caption, verdicts, shown, names=3)


def _forest(overview: Overview, verdicts: pd.DataFrame, split: str) -> Figure:
    caption = (
        f"Each scenario's mean difference from its baseline on {wording.split_name(split)}, with a 95 % interval that "
        f"allows for {overview.chance}. {CAPTION}"
    )
    return Figure(f"forest {split}", caption, forest(verdicts, verdicts["model"], overview.positive))
