"""The verdicts in a few sentences, however many there are."""

from collections.abc import Iterator
from math import inf

import pandas as pd

from raybench.report.overview import ARM, Overview
from raybench.report.wording import amount, count, listing, split_name

NAMED = 3


def answer(found: Overview) -> list[str]:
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


def _decided(found: Overview, verdicts: pd.DataFrame) -> Iterator[str]:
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
        yield _example(found, toughest, verdicts["difference"], "largest gain")
    else:
        yield f"{where}, no scenario was shown to " + ("beat all of its baselines." if len(partly) else "help.")
    if len(partly):
        yield f"Better than only some baselines: {_scenarios(found, partly)}."
        if helped.empty:
            yield _example(found, partly, verdicts["difference"], "largest gain")
    if len(worse):
        if len(worse) > 1:
            yield f"Worse than a baseline: {_scenarios(found, worse)}."
        yield _example(found, worse, -verdicts["difference"], "largest loss")
    if len(equivalent):
        margin = amount(equivalent["margin"].iloc[0], found.metric, sign="")
        yield f"Within ±{margin} of a baseline, and so equivalent to it: {_scenarios(found, equivalent)}."


def _open(found: Overview, verdicts: pd.DataFrame) -> Iterator[str]:
    undecided = verdicts[verdicts["verdict"] == "inconclusive"]
    if len(undecided) > 1:
        which = "All" if len(undecided) == len(verdicts) else f"{len(undecided)} of the"
        yield f"{which} {len(verdicts)} comparisons are inconclusive."
    if len(undecided):
        yield _example(found, undecided, verdicts["difference"], "most promising")


def _controls(found: Overview, controls: pd.DataFrame) -> Iterator[str]:
    if len(controls) > 1:
        alarms = int(controls["verdict"].isin(["better", "worse"]).sum())
        yield f"The {len(controls)} comparisons with a control raised {count(alarms, 'false alarm')}."
    if len(controls):
        yield _example(found, controls, controls["difference"].abs(), "widest gap")


def _elsewhere(found: Overview, verdicts: pd.DataFrame) -> Iterator[str]:
    others = found.verdicts[~found.verdicts["split"].isin(found.splits[:1])]
    both = verdicts.merge(others, on=[*ARM, "baseline"], suffixes=("", "_there"))
    if len(both):
        same = int((both["verdict"] == both["verdict_there"]).sum())
        turned = int((both["verdict"] + both["verdict_there"]).isin(["betterworse", "worsebetter"]).sum())
        where = listing([split_name(name) for name in found.splits[1:]], NAMED)
        reversals = f", and {turned} the opposite" if turned else ""
        yield f"On {where}, {same} of {count(len(both), 'comparison')} got the same verdict{reversals}."


def _scenarios(found: Overview, verdicts: pd.DataFrame) -> str:
    """Their names, those that hold for the most models first."""
    models = verdicts.groupby("scenario", sort=False)["model"].nunique().sort_values(ascending=False, kind="stable")
    total = len(found.models)
    return listing([name if total == 1 else f"{name} ({n} of {total} models)" for name, n in models.items()], NAMED)


def _example(found: Overview, verdicts: pd.DataFrame, sizes: pd.Series, superlative: str) -> str:
    """The verdict of the greatest size."""
    row = verdicts.loc[sizes[verdicts.index].fillna(-inf).idxmax()]
    several = len(found.models) > 1
    if len(verdicts) == 1:
        return f"With {row.model}, " * several + found.sentence(row)
    return found.sentence(row, f"The {superlative}{f', with {row.model},' * several} is")
