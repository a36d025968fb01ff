"""Choosing among what a finished sweep trained, for `predict`, `export` and `generate`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from raybench.config.plugins import Plugin, activate
from raybench.data.scale import Fitted, Scale
from raybench.data.settings import View
from raybench.errors import InputError, some, suggest
from raybench.results.best import ranked
from raybench.results.loading import Results, load
from raybench.results.names import PROVENANCE
from raybench.results.output import Output
from raybench.storage.store import Store


@dataclass(frozen=True)
class SelectedRun:
    results: Results
    store: Store
    title: str
    key: str
    architecture: str
    head: str
    view: View
    plugin: str | None
    """The file that defines its architecture, if a plug-in does."""

    @property
    def classes(self) -> list[str]:
        return list(self.results.provenance["classes"])

    @property
    def data(self) -> dict[str, Any]:
        return dict(self.results.study["data"])

    @property
    def scale(self) -> Scale:
        fitted = self.results.provenance.get("scale")
        return Scale(self.data["window"], fitted and Fitted(**fitted))


def finished(out: str | Path) -> tuple[Results, Store]:
    """The results in `out`, and the store that holds their weights."""
    return load(out), Output.store_of(str(out), "published")


def stored_key(store: Store, key: str) -> str:
    """`key`, if its weights are still stored."""
    if not store.has(key):
        raise InputError(f"the weights are no longer in {store.files}; running the sweep again trains them")
    return key


def narrowed(rows: pd.DataFrame, noun: str, **wanted: object) -> pd.DataFrame:
    """The rows that have each of the `wanted` values that is not None."""
    for column, value in wanted.items():
        if value is None:
            continue
        if column not in rows or rows[column].isna().all():
            raise InputError(f"no {noun} of this sweep has a {column}; leave out --{column}")
        if not (matches := rows[column].isin([value])).any():
            choices = map(str, sorted(rows[column].dropna().unique()))
            raise InputError(f"there is no {noun} with the {column} '{value}'; {suggest(str(value), choices)}")
        rows = rows[matches]
    return rows


def load_plugin(results: Results, kind: str, name: str, trusted: bool) -> str | None:
    """If a plug-in defines this one of the `models` or `sources`, run the stored plug-ins and return its name."""
    stored = results.provenance["plugins"]
    file: str | None = next((plugin["name"] for plugin in stored if name in plugin[kind]), None)
    if file is None:
        return None
    if not trusted:
        raise InputError(
            f"'{name}' is defined by the plug-in {file}, and using it runs the code of "
            f"{some([plugin['name'] for plugin in stored])} as stored in {results.folder / PROVENANCE}; "
            "if you trust these results, pass --trust-plugins (in Python, trust_plugins=True)"
        )
    activate([Plugin(plugin["name"], plugin["code"]) for plugin in stored])
    return file


def choose(out: str | Path, trust_plugins: bool, **wanted: object) -> SelectedRun:
    """The run with the best validation score, among those with the `wanted` model, scenario, fold and seed.

    Folds have different validation images, so with them the model and scenario are chosen first, by their mean score.
    """
    results, store = finished(out)
    study = results.study
    if results.runs.empty:
        raise InputError(f"no run in {out} has finished")
    runs = narrowed(_scored(results), "run", **wanted)
    if "fold" in runs:
        means = runs.groupby(["model", "scenario"], sort=False, as_index=False).score.mean()
        runs = runs.merge(ranked(means).head(1).drop(columns="score"))
    run = next(ranked(runs).itertuples())
    model = next(each for each in study["models"] if (each["label"] or each["name"]) == run.model)
    scenario = study["scenarios"][run.scenario]
    fold = f"fold {run.fold}, " if "fold" in runs else ""
    return SelectedRun(
        results,
        store,
        title=f"{run.model}, {run.scenario}, {fold}seed {run.seed} (validation {study['metric']} {run.score:.3f})",
        key=stored_key(store, run.key),
        architecture=model["name"],
        head=(study["train"] | model | scenario["train"])["head"],
        view=scenario["view"],
        plugin=load_plugin(results, "models", model["name"], trust_plugins),
    )


def _scored(results: Results) -> pd.DataFrame:
    """`runs` with the validation `score` that the report gives, or for a run that it leaves out, training's own."""
    names = [column for column in ("model", "scenario", "fold", "seed") if column in results.runs]
    metrics = results.metrics
    reported = metrics[(metrics["split"] == "val") & (metrics["metric"] == results.study["metric"])]
    runs = results.runs.merge(results.epochs[[*names, "epoch", "val_score"]])
    runs = runs.merge(reported.reindex(columns=[*names, "value"]), how="left")
    return runs.assign(score=runs["value"].fillna(runs["val_score"]))
