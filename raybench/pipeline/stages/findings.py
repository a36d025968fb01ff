"""What the stages find."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from raybench.classify.settings import Train
from raybench.classify.tasks import Prediction, Run, Saliency
from raybench.data.settings import DataVariant
from raybench.engine.runner import TaskError
from raybench.pipeline.stages.proposals import Point
from raybench.quality.tasks import Copies
from raybench.sources.added import Examples, FittedSource, GeneratedSource
from raybench.storage.store import Json
from raybench.study.schema import SourceVariant

Row = dict[str, Any]


def where(source: str | None, variant: DataVariant) -> Row:
    """The columns that say what a source was fitted on."""
    return {"source": source, "view": variant.view, "fraction": variant.fraction}


@dataclass(frozen=True)
class Searched:
    model: str
    scenario: str
    trials: dict[Point, Json]
    """Each setting, as far as it was trained."""
    best: Point


@dataclass(frozen=True)
class Choice:
    """A source as it was chosen, and how its rivals did."""

    source: FittedSource
    searched: Searched | None = None
    scores: dict[GeneratedSource, Json] = field(default_factory=dict)
    workers: int | None = None


@dataclass(frozen=True)
class Tuning:
    """A model in a scenario, with all choices made."""

    train: Train
    sources: dict[str, FittedSource]
    searched: Searched | None = None


@dataclass(frozen=True)
class Trained:
    model: str
    scenario: str
    seed: int
    run: Run
    facts: Json
    predictions: dict[str, Prediction]

    @property
    def names(self) -> Row:
        return {"model": self.model, "scenario": self.scenario, "seed": self.seed}


@dataclass(frozen=True)
class Comparisons:
    """Rows of the tables that compare images."""

    similarity: list[Row] = field(default_factory=list)
    distances: list[Row] = field(default_factory=list)
    copies: list[Row] = field(default_factory=list)
    nearest: Copies | None = None


class Failure(NamedTuple):
    """An error, and the model and scenario that lost a run to it, if any did."""

    error: TaskError
    model: str | None = None
    scenario: str | None = None


@dataclass(frozen=True)
class Findings:
    choices: dict[SourceVariant, Choice]
    tunings: dict[tuple[str, str], Tuning]
    trained: list[Trained]
    attention: dict[tuple[str, str, int], dict[str, tuple[Saliency, Json]]]
    """By run, and then by test set."""
    examples: dict[SourceVariant, Examples]
    of_sources: dict[SourceVariant, Comparisons]
    of_classes: list[Comparisons]
    failures: list[Failure]
