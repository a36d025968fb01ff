"""The verdicts in a few sentences, however many there are."""

from collections.abc import Iterator

import pandas as pd

from raybench.report.findings import ARM, Findings
from raybench.report.wording import amount, count, listing, split_name

NAMED = 3


def answer(found: Findings) -> list[str]:
    """Paragraphs: what helped and what harmed, what is open, and what controls and other test sets say."""
    if found.main_verdicts.empty:
        return []
    control = found.main_verdicts["control"]
    verdicts, controls = found.main_verdicts[~control], found.main_verdicts[control]
    paragraphs = [
        _decided(found, verdicts),
        _open(found, verdicts),
        [*_controls(found, controls), *_elsewhere(found, verdicts)],
    ]
    return [paragraph for sentences in paragraphs if (paragraph := " ".join(sentences))]


def _decided(found: Findings, verdicts: pd.DataFrame) -> Iterator[str]:
    if verdicts.empty:
        return
    where = f"On {split_name(found.splits[0])}"
    better, worse, equivalent = (verdicts[verdicts["verdict"] == kind] for kind in ("better", "worse", "equivalent"))
    # A scenario that beats `none` but not duplicates may have done no more than rebalance the classes.
    always = (verdicts["verdict"] == "better").groupby([verdicts[name] for name in ARM]).transform("all")
    helped, partly = verdicts[always], better[~always[better.index]]
    if len(helped):
        toughest = helped.sort_values("difference", kind="stable").drop_duplicates(ARM)
        yield f"{where}, {_scenarios(found, helped)} helped."
        yield _example(found, toughest, "The largest gain", -1)
    else:
        yield f"{where}, no scenario was shown to " + ("beat all of its baselines." if len(partly) else "help.")
    if len(partly):
        yield f"Better than only some baselines: {_scenarios(found, partly)}."
        if helped.empty:
            yield _example(found, partly, "The largest gain", -1)
    if len(worse):
        yield _example(found, worse, f"Worse than a baseline: {_scenarios(found, worse)}. The largest loss", 0)
    if len(equivalent):
        margin = amount(equivalent["margin"].iloc[0], found.metric, sign="")
        yield f"Within ±{margin} of a baseline, and so equivalent to it: {_scenarios(found, equivalent)}."


def _open(found: Findings, verdicts: pd.DataFrame) -> Iterator[str]:
    undecided = verdicts[verdicts["verdict"] == "inconclusive"]
    if len(undecided):
        lead = f"{len(undecided)} of {len(verdicts)} comparisons are inconclusive. The most promising"
        yield _example(found, undecided, lead, -1)


def _controls(found: Findings, controls: pd.DataFrame) -> Iterator[str]:
    if len(controls):
        alarms = int(controls["verdict"].isin(["better", "worse"]).sum())
        lead = f"{len(controls)} controls raised {count(alarms, 'false alarm')}. The largest difference"
        yield _example(found, controls, lead, -1, by=controls["difference"].abs())


def _elsewhere(found: Findings, verdicts: pd.DataFrame) -> Iterator[str]:
    others = found.verdicts[~found.verdicts["split"].isin(found.splits[:1])]
    both = verdicts.merge(others, on=[*ARM, "baseline"], suffixes=("", "_there"))
    if len(both):
        same = int((both["verdict"] == both["verdict_there"]).sum())
        turned = int((both["verdict"] + both["verdict_there"]).isin(["betterworse", "worsebetter"]).sum())
        where = listing([split_name(name) for name in found.splits[1:]], NAMED)
        reversals = f", and {turned} the opposite" if turned else ""
        yield f"On {where}, {same} of {count(len(both), 'comparison')} got the same verdict{reversals}."


def _scenarios(found: Findings, verdicts: pd.DataFrame) -> str:
    """Their names, those that hold for the most models first."""
    models = verdicts.groupby("scenario", sort=False)["model"].nunique().sort_values(ascending=False, kind="stable")
    total = len(found.models)
    return listing([name if total == 1 else f"{name} ({n} of {total} models)" for name, n in models.items()], NAMED)


def _example(found: Findings, verdicts: pd.DataFrame, lead: str, place: int, by: pd.Series | None = None) -> str:
    """The verdict with the lowest (0) or highest (-1) difference. A lone one needs no `lead`."""
    order = (verdicts["difference"] if by is None else by).sort_values(na_position="first", kind="stable").index
    row = verdicts.loc[order[place]]
    if len(found.models) == 1:
        return found.sentence(row) if len(verdicts) == 1 else f"{lead}: {found.sentence(row)}"
    opening = f"With {row.model}," if len(verdicts) == 1 else f"{lead}, with {row.model}:"
    return f"{opening} {found.sentence(row)}"
