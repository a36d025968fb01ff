"""What the stages found, and its form as tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raybench.classify.units import Prediction, Run
from raybench.data.prepare import Dataset
from raybench.results import table
from raybench.runner import UnitError
from raybench.sources.generating import Snapshot
from raybench.sources.source import Recipe
from raybench.sources.supply import Examples, Fitted
from raybench.store import Facts, Store
from raybench.study.resolve import classes_asked
from raybench.study.schema import Study

Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Choice:
    """A source as it was chosen, and how its rivals did."""

    source: Fitted
    trials: dict[Recipe, Facts] = field(default_factory=dict)
    scores: dict[Snapshot, Facts] = field(default_factory=dict)
    workers: int | None = None


@dataclass(frozen=True)
class Trained:
    model: str
    scenario: str
    seed: int
    run: Run
    facts: Facts
    prediction: Prediction

    @property
    def names(self) -> dict[str, Any]:
        return {"model": self.model, "scenario": self.scenario, "seed": self.seed}


class Failure(NamedTuple):
    """An error, and the model and scenario that lost a run to it, if any did."""

    error: UnitError
    model: str | None = None
    scenario: str | None = None


@dataclass(frozen=True)
class Findings:
    choices: dict[str, Choice]
    trained: list[Trained]
    examples: dict[str, Examples]
    failures: list[Failure]

    def tables(self, study: Study, dataset: Dataset, store: Store) -> dict[str, pd.DataFrame]:
        failures = (
            {
                "stage": error.stage,
                "name": error.name,
                "model": model,
                "scenario": scenario,
                "error": error.error,
            }
            for error, model, scenario in self.failures
        )
        predictions = [_predictions(each, split, dataset, store) for each in self.trained for split in ("val", "test")]
        return {
            "samples": table("samples", dataset.samples),
            "search": table("search", self._search(study)),
            "snapshots": table("snapshots", self._snapshots(study, dataset)),
            "runs": table("runs", self._runs()),
            "epochs": table("epochs", self._epochs()),
            "predictions": table("predictions", pd.concat(predictions, ignore_index=True) if predictions else []),
            "failures": table("failures", failures).drop_duplicates(ignore_index=True),
        }

    def _search(self, study: Study) -> Rows:
        for name, choice in self.choices.items():
            for point, facts in choice.trials.items():
                parameters = {parameter: getattr(point, parameter) for parameter in study.sources[name].searched}
                outcome = {
                    "score": facts["score"],
                    "epochs": len(facts["epochs"]),
                    "selected": point == choice.source,
                }
                yield {"source": name, **parameters, **outcome}

    def _snapshots(self, study: Study, dataset: Dataset) -> Rows:
        for name, choice in self.choices.items():
            for snapshot, facts in choice.scores.items():
                labels = [dataset.classes[label] for label in classes_asked(name, study, dataset)]
                shared = {"source": name, "kimg": snapshot.kimg, "features": study.quality.features.title}
                for label, fid, kid in zip(labels, facts["fid"], facts["kid"], strict=True):
                    yield shared | {
                        "label": label,
                        "fid": fid,
                        "kid": kid,
                        "selected": snapshot == choice.source,
                    }

    def _runs(self) -> Rows:
        for each in self.trained:
            yield each.names | {
                "best": False,  # the comparison decides
                "steps": each.run.course.steps * each.run.epochs,
                "seconds": each.facts["seconds"],
                "device": each.facts["device"],
                "host": each.facts["host"],
                "epoch": each.facts["kept"],
                "improving": each.facts["kept"] == each.run.epochs,
            }

    def _epochs(self) -> Rows:
        for each in self.trained:
            for epoch, values in enumerate(each.facts["epochs"], start=1):
                yield each.names | {"epoch": epoch} | values


def _predictions(trained: Trained, split: str, dataset: Dataset, store: Store) -> pd.DataFrame:
    probabilities = store.array((trained.run if split == "val" else trained.prediction).key, "probabilities")
    samples = dataset.samples.loc[dataset.samples.split == split, ["split", "sample_id", "group", "label"]]
    columns = {f"p_{label}": column for label, column in zip(dataset.classes, probabilities.T, strict=True)}
    return samples.assign(**trained.names, predicted=np.take(dataset.classes, probabilities.argmax(1)), **columns)
