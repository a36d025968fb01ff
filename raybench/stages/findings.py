"""What the stages find."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from raybench.classify.settings import Train
from raybench.classify.units import Attention, Prediction, Run
from raybench.data.settings import Basis
from raybench.quality.units import Copies
from raybench.sources.supply import Examples, Fitted, Made
from raybench.stages.proposals import Point
from raybench.store import Facts
from raybench.study.schema import Use
from raybench.work.runner import UnitError

Row = dict[str, Any]


def where(source: str | None, basis: Basis) -> Row:
    """The columns that say what a source was fitted on."""
    return {"source": source, "view": basis.view, "fraction": basis.fraction}


@dataclass(frozen=True)
class Searched:
    model: str
    scenario: str
    trials: dict[Point, Facts]
    """Each setting, as far as it was trained."""
    best: Point


@dataclass(frozen=True)
class Choice:
    """A source as it was chosen, and how its rivals did."""

    source: Fitted
    searched: Searched | None = None
    scores: dict[Made, Facts] = field(default_factory=dict)
    workers: int | None = None


@dataclass(frozen=True)
class Tuning:
    """A model in a scenario, with all choices made."""

    train: Train
    sources: dict[str, Fitted]
    searched: Searched | None = None


@dataclass(frozen=True)
class Trained:
    model: str
    scenario: str
    seed: int
    run: Run
    facts: Facts
    predictions: dict[str, Prediction]

    @property
    def names(self) -> Row:
        return {"model": self.model, "scenario": self.scenario, "seed": self.seed}


@dataclass(frozen=True)
class Likeness:
    """Rows of the tables that compare images."""

    similarity: list[Row] = field(default_factory=list)
    distances: list[Row] = field(default_factory=list)
    copies: list[Row] = field(default_factory=list)
    nearest: Copies | None = None


class Failure(NamedTuple):
    """An error, and the model and scenario that lost a run to it, if any did."""

    error: UnitError
    model: str | None = None
    scenario: str | None = None


@dataclass(frozen=True)
class Findings:
    choices: dict[Use, Choice]
    tunings: dict[tuple[str, str], Tuning]
    trained: list[Trained]
    attention: dict[tuple[str, str, int], dict[str, tuple[Attention, Facts]]]
    """By run, and then by test set."""
    examples: dict[Use, Examples]
    of_sources: dict[Use, Likeness]
    of_classes: list[Likeness]
    failures: list[Failure]
