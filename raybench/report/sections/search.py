"""How much tuning each scenario got, and whether a search's winner stands out."""

from collections.abc import Iterator
from math import prod, sqrt

import pandas as pd

from raybench.report import charts, wording
from raybench.report.answer import ARM
from raybench.report.blocks import LONG, Block, Bullets, Figure, Table, folded
from raybench.report.charts import layer, quantity
from raybench.report.overview import Overview, repeat_title, repeats
from raybench.report.wording import amount, count, plain
from raybench.results.tables import FITTED, MEASURED, REPEATS


def search(overview: Overview) -> Iterator[Block]:
    if not (searches := dict(_searches(overview))):
        return
    budgets: dict[int, list[str]] = {}
    for name in overview.scenarios:
        budgets.setdefault(settings_tried(overview, name), []).append(name)
    tried = "; ".join(f"{n:,} for {wording.listing(names, LONG)}" for n, names in sorted(budgets.items()))
    yield f"Settings that each scenario got to try: {tried}."
    predictions = overview.results.predictions
    images = (predictions["split"] == "val").sum() // max(1, len(overview.results.runs))
    winners = []
    for name, trials in searches.items():
        won = f"{winner} won. " if (winner := _winner(trials)) else ""
        winners.append(f"{name}: {won}{remark(trials, overview.metric, images)}")
    yield from folded("The winners", [Bullets(winners)], when=len(winners) > LONG / 2)
    yield from folded("Every search's scores", [_figure(overview, searches)], when=len(searches) > LONG)
    yield from folded("Every setting tried", (_table(overview, name, trials) for name, trials in searches.items()))


def settings_tried(overview: Overview, scenario: str) -> int:
    """The number of settings that its sources' searches, and its own for one model, chose among."""
    trials = overview.results.search

    def sizes(rows: pd.DataFrame, by: str) -> pd.Series:
        return rows.groupby([by, *repeats(rows)], dropna=False).size().groupby(by).max()

    own = trials[trials["source"].isna() & (trials["scenario"] == scenario)]
    return int(prod(sizes(overview.fitted_for(scenario, trials), "source")) * max(sizes(own, "model"), default=1))


def remark(ranked: pd.DataFrame, metric: str, images: int) -> str:
    """On trials whose winner comes first."""
    if not ranked["selected"].any():
        return "No setting was chosen."
    # A setting that was dropped early has a lower score for that reason alone.
    finalists = ranked.loc[ranked["epochs"] == ranked["epochs"].iloc[0], "score"]
    winner, others = finalists.iloc[0], finalists.iloc[1:].dropna()
    if others.empty:
        return "No other setting was trained as long as the winner, so its lead cannot be judged."
    # The binomial error is exact for accuracy and a rough guide for other metrics. MCC can be negative.
    # Agresti and Coull's four further images keep a perfect score from seeming free of noise.
    share = (abs(winner) * images + 2) / (images + 4)
    noise = 2 * sqrt(share * (1 - share) / (images + 4))
    close = int((winner - others <= noise).sum())
    lead = f"The winner's lead of {amount(winner - others.max(), metric, sign='')}"
    limit = f"{amount(noise, metric, sign='')}, two binomial standard errors on {count(images, 'image')}"
    if close:
        return f"{lead} is within noise ({limit}): {count(close, 'other setting')} could as well have won."
    return f"{lead} is larger than noise ({limit})."


def winning_settings(overview: Overview) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """What was searched, and each setting that won with the folds or seeds in which it did."""
    for title, trials in _families(overview):
        winners: dict[str, list[str]] = {}
        for repeat, own in _by_repeat(trials):
            if winner := _winner(own):
                winners.setdefault(winner, []).append(repeat)
        if winners:
            yield title, winners


def _searches(overview: Overview) -> Iterator[tuple[str, pd.DataFrame]]:
    for title, trials in _families(overview):
        for repeat, own in _by_repeat(trials):
            yield f"{title}, {repeat}" if repeat else title, own


def _by_repeat(trials: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for _, own in trials.groupby(repeats(trials), dropna=False) if repeats(trials) else [(None, trials)]:
        yield repeat_title(own.iloc[0]), own


def _families(overview: Overview) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each search's title and trials, the winner first and the rest by how far they got."""
    trials = overview.results.search.sort_values(["selected", "epochs", "score"], ascending=False, kind="stable")
    joint = trials["source"].isna()
    for _, own in trials[~joint].groupby(list(FITTED)):
        yield overview.source_title(own.iloc[0]), own
    for (model, scenario), own in overview.in_order(trials[joint]).groupby(ARM, sort=False):
        yield f"{scenario} with {model}", own


def settings(trials: pd.DataFrame) -> pd.DataFrame:
    """The columns of what was searched."""
    return trials.drop(columns=[*MEASURED["search"], *REPEATS], errors="ignore").dropna(axis=1, how="all")


def _winner(trials: pd.DataFrame) -> str:
    chosen = settings(trials).astype(object).fillna("none")[trials["selected"]].to_dict("records")
    return plain({name.replace("_", " "): value for name, value in chosen[0].items()}) if chosen else ""


def _figure(overview: Overview, searches: dict[str, pd.DataFrame]) -> Figure:
    rows = [
        {
            "search": index,
            "score": wording.factor(overview.metric) * trial.score,
            "status": 0 if trial.selected else 1 if trial.epochs == trials["epochs"].max() else 2,
        }
        for index, trials in enumerate(searches.values())
        for trial in trials[::-1].itertuples()
    ]
    statuses = ["chosen", "trained to the end", "dropped early"]
    encoding = charts.series(
        "status", statuses, color=[charts.RED, charts.BLUE, "#9aa3af"], shape=["diamond", "circle", "cross"]
    )
    encoding |= {
        "x": quantity("score", f"validation {wording.metric_heading(overview.metric, overview.positive)}", tickCount=8),
        "y": {"field": "search", "type": "ordinal", "title": None, "axis": charts.named(list(searches))},
    }
    size = {"width": 560, "height": 10 + 20 * len(searches)}
    caption = "Each setting's last validation score. One that was dropped early had fewer epochs to reach it."
    return Figure("search", caption, charts.data(rows) | size | layer("point", encoding, size=70))


def _table(overview: Overview, name: str, trials: pd.DataFrame) -> Table:
    searched = settings(trials)
    shown = searched.astype(object).map(plain)
    shown["epochs trained"] = trials["epochs"].map(plain)
    shown[f"validation {wording.metric_heading(overview.metric, overview.positive)}"] = [
        wording.number(score, overview.metric) for score in trials["score"]
    ]
    shown[""] = ["chosen" if selected else "" for selected in trials["selected"].tolist()]
    data = trials[[*MEASURED["search"], *repeats(trials), *searched]]
    return Table(f"search {name}", f"The settings tried for {name}.", data, shown, names=0)
