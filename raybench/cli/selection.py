"""The classifier that a finished sweep chose."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raybench.data.settings import View
from raybench.errors import InputError, suggest
from raybench.results.loading import Results, load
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

    @property
    def classes(self) -> list[str]:
        return list(self.results.provenance["classes"])

    @property
    def data(self) -> dict[str, Any]:
        return dict(self.results.study["data"])


def finished(out: str | Path) -> tuple[Results, Store]:
    return load(out), Output.store_of(str(out), "published")


def held(store: Store, key: str) -> str:
    """`key`, if its weights are still stored."""
    if not store.has(key):
        raise InputError(f"the weights are no longer in {store.files}; running the sweep again trains them")
    return key


def choose(out: str | Path, model: str | None, scenario: str | None, seed: int | None) -> SelectedRun:
    """The run with the best validation score, among those that have the names given."""
    results, store = finished(out)
    study = results.study
    scores = results.epochs[["model", "scenario", "seed", "epoch", "val_score", "val_loss"]]
    runs = results.runs.merge(scores).sort_values(["val_score", "val_loss"], ascending=[False, True], kind="stable")
    for column, wanted in {"model": model, "scenario": scenario, "seed": seed}.items():
        if wanted is not None:
            if not (runs[column] == wanted).any():
                choices = map(str, sorted(runs[column].unique()))
                raise InputError(f"there is no run with the {column} '{wanted}'; {suggest(str(wanted), choices)}")
            runs = runs[runs[column] == wanted]
    if runs.empty:
        raise InputError(f"no run in {out} has finished")
    run = next(runs.itertuples())
    settings = next(each for each in study["models"] if (each["label"] or each["name"]) == run.model)
    own = study["scenarios"][run.scenario]
    title = f"{run.model}, {run.scenario}, seed {run.seed} (validation {study['metric']} {run.val_score:.3f})"
    head = (study["train"] | settings | own["train"])["head"]
    return SelectedRun(results, store, title, held(store, run.key), settings["name"], head, own["view"])
