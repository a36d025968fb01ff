"""The opening: the answer, what casts doubt on it, and a forest plot."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import audit, charts, wording
from raybench.report.answer import answer
from raybench.report.blocks import LONG, Alert, Block, Bullets, Figure, Table, folded
from raybench.report.charts import layer, quantity
from raybench.report.overview import Overview

ROW = 20
WIDTH = 380
_LOOKS = {
    "better": (charts.BLUE, "triangle-up"),
    "worse": (charts.RED, "triangle-down"),
    "equivalent": (charts.INK, "square"),
    "inconclusive": (charts.SOFT, "circle"),
}


def opening(found: Overview) -> Iterator[Block]:
    yield from answer(found)
    if mask_problems := " ".join(_doubts(found)):
        yield Alert(mask_problems)
    for place, split in enumerate(found.splits):
        verdicts, where = found.verdicts[found.verdicts["split"] == split], wording.split_name(split)
        if len(verdicts):
            blocks = [_forest(found, verdicts, split), *folded("Every verdict", _every(found, verdicts, split))]
            yield from folded(f"Verdicts on {where}", blocks, when=place > 0)


def failures(found: Overview) -> list[Block]:
    lines = [wording.failure_sentence(row) for row in found.results.failures.itertuples()]
    return folded(wording.count(len(lines), "failure"), [Bullets(lines)] if lines else [], when=len(lines) > LONG)


def _doubts(found: Overview) -> Iterator[str]:
    results = found.results
    if caveat := wording.caveat(found.metrics, found.verdicts):
        yield caveat
    if len(results.failures):
        yield f"The sweep is incomplete, with {wording.count(len(results.failures), 'failure')}."
    if probes := [audit.EVIDENCE[row.probe] for row in results.shortcuts.itertuples() if audit.is_shortcut(row)]:
        yield f"The class can be told from {wording.listing(probes)} alone, so the scores may rest on a shortcut."
    if 2 * (late := int(results.runs["improving"].sum())) > len(results.runs):
        yield f"{late} of {len(results.runs)} runs were still improving when training ended."


def _every(found: Overview, verdicts: pd.DataFrame, split: str) -> Iterator[Block]:
    rows = list(verdicts.itertuples())
    yield Bullets([(f"{row.model}: " if len(found.models) > 1 else "") + found.sentence(row) for row in rows])
    shown = verdicts[["model", "scenario", "baseline"]].assign(
        **{
            wording.gain_heading(found.metric, found.positive): [wording.gain(row) for row in rows],
            "adjusted p": [wording.probability(row.p_adjusted) for row in rows],
            "verdict": [row.verdict + " (control)" * row.control for row in rows],
        }
    )
    caption = f"Verdicts on {wording.split_name(split)}, with 95 % intervals and Holm's adjusted p-values."
    yield Table(f"verdicts {split}", caption, verdicts, shown, names=3)


def _forest(found: Overview, verdicts: pd.DataFrame, split: str) -> Figure:
    factor = wording.factor(found.metric)
    lines = []
    for model, rows in verdicts.groupby("model"):
        lines.append({"heading": wording.printable(model)})
        lines += [
            {name: factor * getattr(row, name) for name in ("difference", "ci_low", "ci_high")}
            | {
                "name": wording.printable(f"{row.scenario} against {row.baseline}"),
                "numbers": wording.gain(row),
                "verdict": row.verdict + " (control)" * row.control,
                "colour": _LOOKS[row.verdict][0],
                "shape": _LOOKS[row.verdict][1],
            }
            for row in rows.itertuples()
        ]
    margin, height = factor * verdicts["margin"].iloc[0], ROW * len(lines)
    x = quantity("difference", wording.gain_heading(found.metric, found.positive), {"zero": True}, tickCount=7)
    y = {"y": {"field": "line", "type": "ordinal", "axis": None}}
    colour = {"color": {"field": "colour", "type": "nominal", "scale": None}}

    def text(field: str, at: int, **look: object) -> charts.Chart:
        return layer("text", y | {"x": {"value": at}, "text": {"field": field}}, f"datum.{field}", **look)

    band = charts.data([{"difference": -margin, "to": margin, "zero": 0}])
    layers = [
        layer("rect", {"x": x, "x2": {"field": "to"}}, color=charts.RULE) | band,
        layer("rule", {"x": x | {"field": "zero"}}, color=charts.SOFT) | band,
        layer("rule", y | colour | {"x": x | {"field": "ci_low"}, "x2": {"field": "ci_high"}}, strokeWidth=2),
        layer("point", y | colour | {"x": x, "shape": {"field": "shape", "scale": None}}, size=80),
        text("heading", -10, align="right", color=charts.BLUE, fontSize=14, limit=330),
        text("name", -10, align="right", fontSize=12, limit=330),
        text("numbers", WIDTH + 12, align="left", fontSize=12),
        text("verdict", WIDTH + (150 if factor == 100 else 170), align="left", fontSize=12),
    ]
    chart = charts.data(line | {"line": n} for n, line in enumerate(lines))
    caption = (
        f"Each scenario's mean difference from its baseline on {wording.split_name(split)}, with a 95 % interval that "
        "allows for seeds and test images. Within the grey band, scenarios count as equivalent. Holm's correction "
        "applies to verdicts and not to intervals, so an interval can exclude zero while its verdict is inconclusive."
    )
    return Figure(f"forest {split}", caption, chart | {"width": WIDTH, "height": height, "layer": layers})
