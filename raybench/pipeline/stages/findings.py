"""What the stages find."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from raybench.classify.settings import Train
from raybench.classify.spec import TrainingResult
from raybench.classify.tasks import Prediction, Run, Saliency, SaliencyResult
from raybench.data.settings import DataVariant
from raybench.engine.runner import TaskError
from raybench.pipeline.stages.proposals import Point
from raybench.quality.fidelity import FidelityResult
from raybench.quality.tasks import Copies, CopyCounts, FeatureDistances, Histograms
from raybench.sources.added import Examples
from raybench.sources.source import Sampler
from raybench.study.design import RunId, SourceVariant
from raybench.study.schema import Scenario


@dataclass(frozen=True)
class Searched:
    run: RunId
    """The one whose model, scenario and data scored the settings."""
    trials: dict[Point, TrainingResult]
    """Each setting, as far as it was trained."""
    best: Point


class Candidate(NamedTuple):
    """A snapshot, or a folder's images, and how far from the real ones its images are."""

    sampler: Sampler
    distances: FeatureDistances
    key: str | None = None
    seconds: float | None = None
    copied: float | None = None
    """The fraction of its samples that were copies, if they are stored."""


@dataclass(frozen=True)
class Choice:
    """A source as it was chosen, and how its rivals did."""

    sampler: Sampler
    searched: Searched | None = None
    candidates: list[Candidate] = field(default_factory=list)
    workers: int | None = None


@dataclass(frozen=True)
class Tuning:
    """A model's settings in a scenario, with the sources that were searched along with them."""

    train: Train
    scenario: Scenario
    recipes: dict[str, Sampler] = field(default_factory=dict)
    searched: Searched | None = None


@dataclass(frozen=True)
class Trained:
    run: Run
    result: TrainingResult
    predictions: dict[str, Prediction]
    """By test set."""


@dataclass(frozen=True)
class SourceComparison:
    """A source's images beside the real ones."""

    similarity: dict[int, Histograms]
    """By label."""
    nearest: Copies
    copies: CopyCounts
    fidelity: dict[int, FidelityResult]
    """By label."""


class Failure(NamedTuple):
    """An error, and the model and scenario that lost a run to it, if any did."""

    error: TaskError
    model: str | None = None
    scenario: str | None = None


@dataclass(frozen=True)
class Findings:
    choices: dict[SourceVariant, Choice]
    tunings: dict[RunId, Tuning]
    trained: dict[RunId, Trained]
    saliency: dict[RunId, dict[str, tuple[Saliency, SaliencyResult]]]
    """By run, and then by test set."""
    examples: dict[SourceVariant, Examples]
    source_comparisons: dict[SourceVariant, SourceComparison]
    class_similarity: dict[DataVariant, dict[tuple[int, int], Histograms]]
    """By pair of labels."""
    class_distances: dict[DataVariant, dict[tuple[int, int], tuple[float, float]]]
    """FID and KID, by pair of labels."""
    failures: list[Failure]
