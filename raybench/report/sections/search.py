"""How much tuning each scenario got, and whether a search's winner stands out."""

from collections.abc import Iterator
from math import prod, sqrt

import pandas as pd

from raybench.report import charts, wording
from raybench.report.blocks import LONG, Block, Bullets, Figure, Table, folded
from raybench.report.charts import layer, quantity
from raybench.report.overview import ARM, Overview
from raybench.report.wording import amount, count, plain
from raybench.results.tables import FITTED, MEASURED


def search(found: Overview) -> Iterator[Block]:
    if not (searches := dict(_searches(found))):
        return
    budgets: dict[int, list[str]] = {}
    for name in found.scenarios:
        budgets.setdefault(settings_tried(found, name), []).append(name)
    tried = "; ".join(f"{n:,} for {wording.listing(names, LONG)}" for n, names in sorted(budgets.items()))
    yield f"Settings that each scenario got to try: {tried}."
    images = int((found.results.samples["split"] == "val").sum())
    winners = [f"{name}: {_winner(trials)}{remark(trials, found.metric, images)}" for name, trials in searches.items()]
    yield from folded("The winners", [Bullets(winners)], when=len(winners) > LONG / 2)
    yield from folded("Every search's scores", [_figure(found, searches)], when=len(searches) > LONG)
    yield from folded("Every setting tried", (_table(found, name, trials) for name, trials in searches.items()))


def settings_tried(found: Overview, scenario: str) -> int:
    """The number of settings that its sources' searches, and its own for one model, chose among."""
    trials = found.results.search
    own = trials[trials["source"].isna() & (trials["scenario"] == scenario)]
    of_sources = found.fitted_for(scenario, trials)["source"].value_counts()
    return int(prod(of_sources) * max(own["model"].value_counts(), default=1))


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


def _searches(found: Overview) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each search's title and trials, the winner first and the rest by how far they got."""
    trials = found.results.search.sort_values(["selected", "epochs", "score"], ascending=False, kind="stable")
    joint = trials["source"].isna()
    for _, own in trials[~joint].groupby(list(FITTED)):
        yield found.source_title(own.iloc[0]), own
    for (model, scenario), own in found.in_order(trials[joint]).groupby(ARM, sort=False):
        yield f"{scenario} with {model}", own


def _settings(trials: pd.DataFrame) -> pd.DataFrame:
    return trials.drop(columns=list(MEASURED["search"])).dropna(axis=1, how="all")


def _winner(trials: pd.DataFrame) -> str:
    chosen = _settings(trials).astype(object).fillna("none")[trials["selected"]].to_dict("records")
    return f"{plain(chosen[0])} won. " if chosen else ""


def _figure(found: Overview, searches: dict[str, pd.DataFrame]) -> Figure:
    rows = [
        {
            "search": place,
            "score": wording.factor(found.metric) * trial.score,
            "fate": 0 if trial.selected else 1 if trial.epochs == trials["epochs"].max() else 2,
        }
        for place, trials in enumerate(searches.values())
        for trial in trials[::-1].itertuples()
    ]
    fates = ["chosen", "trained to the end", "dropped early"]
    encoding = charts.series(
        "fate", fates, color=[charts.RED, charts.BLUE, "#9aa3af"], shape=["diamond", "circle", "cross"]
    )
    encoding |= {
        "x": quantity("score", f"validation {wording.metric_heading(found.metric, found.positive)}", tickCount=8),
        "y": {"field": "search", "type": "ordinal", "title": None, "axis": charts.named(list(searches))},
    }
    size = {"width": 560, "height": 10 + 20 * len(searches)}
    caption = "Each setting's last validation score. One that was dropped early had fewer epochs to reach it."
    return Figure("search", caption, charts.data(rows) | size | layer("point", encoding, size=70))


def _table(found: Overview, name: str, trials: pd.DataFrame) -> Table:
    settings = _settings(trials)
    shown = settings.astype(object).map(plain)
    shown["epochs trained"] = trials["epochs"].map(plain)
    shown[f"validation {wording.metric_heading(found.metric, found.positive)}"] = [
        wording.number(score, found.metric) for score in trials["score"]
    ]
    shown[""] = ["chosen" * selected for selected in trials["selected"].tolist()]
    data = trials[[*MEASURED["search"], *settings]]
    return Table(f"search {name}", f"The settings tried for {name}.", data, shown, names=0)
