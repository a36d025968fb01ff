"""Everything that a study file can say."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    ValidationInfo,
    field_serializer,
    model_validator,
)

from raybench.augment.settings import Transform
from raybench.classify.settings import Model, Train
from raybench.config.plugins import Plugins
from raybench.config.searchable import grid_size
from raybench.config.settings import Gpu, Many, Settings, Tracker
from raybench.data.settings import Data, DataVariant, View
from raybench.errors import suggest
from raybench.quality.settings import Quality
from raybench.results.tables import source_title
from raybench.sources import KINDS, Source
from raybench.stats.metrics import METRICS
from raybench.study import amounts

MAX_POINTS = 10_000
Fraction = Annotated[float, Field(gt=0, le=1)]


class SourceVariant(NamedTuple):
    """A source is fitted once for each basis that scenarios use it on."""

    source: str
    variant: DataVariant


class Scenario(Settings):
    add: dict[str, Annotated[str, AfterValidator(amounts.checked)]] = Field({})
    """The amount of images that each source adds to the real training set."""
    transform: Transform | None = None
    """Applied to all training images, and redrawn every epoch."""
    train: Train = Train()
    """The training settings in which it differs from its models."""
    view: View | None = None
    """By default, that of the data."""
    fraction: Fraction = 1.0
    """The share of the real training set that it and its sources see."""
    against: Many[str] | None = None
    """The scenarios that this one is judged against. By default, the first with its view and fraction."""
    seed_offset: NonNegativeInt = 0
    """Added to each seed, so that two equal scenarios can serve as a control."""

    @field_serializer("train")
    def _only_differences(self, train: Train) -> dict[str, Any]:
        return train.model_dump(exclude_unset=True)

    def added(self, real: Sequence[int]) -> int:
        """How many images it adds in all, given each class's real ones."""
        return sum(sum(amounts.additions(amount, real)) for amount in self.add.values())


class Search(Settings):
    model: str | None = None
    """The model that scores each setting. By default, the first."""
    epochs: PositiveInt | None = None
    """The longest that a setting is trained. By default, as long as the model's runs."""
    halving: bool = True
    """Drop two thirds of the settings after each round, rather than train all of them to the end."""
    trials: int | None = Field(None, ge=2, le=MAX_POINTS)
    """The settings that a search tries, unless it is a source's grid. By default, as many as the largest such grid."""
    batch: PositiveInt = 9
    """How many settings Optuna proposes before it learns their scores."""


def _source(given: Any, info: ValidationInfo) -> Source:
    if not isinstance(given, dict) or "kind" not in given:
        raise ValueError(f"a source needs a `kind`: {', '.join(KINDS)}")
    if (kind := KINDS.get(str(given["kind"]))) is None:
        raise ValueError(f"unknown kind '{given['kind']}'; {suggest(str(given['kind']), KINDS)}")
    source = kind.model_validate(given, context=info.context)
    if MAX_POINTS < grid_size(source.searched) < math.inf:
        raise ValueError(f"the grid has more than {MAX_POINTS:,} points")
    return source


def _written(source: Source) -> dict[str, Any]:
    settings = source.model_dump(mode="json")
    return {"kind": settings["kind"]} | settings


class Study(Settings):
    name: str = Field(min_length=1)
    plugins: Plugins = ()
    """Python files that define sources, models or transforms. They are loaded before the keys below are read."""
    data: Data
    fit: bool = False
    """Fit the sizes that the study leaves open to the data and the hardware."""
    sources: dict[str, Annotated[Source, PlainValidator(_source), PlainSerializer(_written)]] = Field({})
    scenarios: dict[str, Scenario] = Field(min_length=1)
    fractions: Many[Fraction] = ()
    """Repeat every scenario on these shares of the training set."""
    models: Many[Model] = Field((Model(name="efficientnet_b0"),), min_length=1)
    train: Train = Train()
    seeds: int = Field(5, ge=1, le=1000)
    metric: str = "balanced_accuracy"
    """Decides every choice, and the verdicts."""
    positive: str | None = None
    """The class whose precision, recall and so on are meant. By default, the mean over classes."""
    margin: float = Field(0.01, ge=0, lt=1)
    """Differences in the metric that are smaller than this do not matter."""
    score_by: Literal["image", "patient"] = "image"
    """Whether results count images, or patients with the mean of their images' probabilities."""
    search: Search = Search()
    quality: Quality = Quality()
    saliency: Literal["gradient", "grad-cam", "none"] = "gradient"
    gpu: Gpu = Gpu()
    tracking: Many[Tracker] = ()
    """Where trials are logged, through Ray's own callbacks."""

    @field_serializer("models")
    def _without_inherited_settings(self, models: tuple[Model, ...]) -> list[dict[str, Any]]:
        return [m.model_dump(exclude=set(Train.model_fields) - m.model_fields_set) for m in models]

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        labels = [model.title for model in self.models]
        if len(set(labels)) < len(labels):
            raise ValueError("models: two have the same name; give each a `label`")
        references = [("metric", self.metric, list(METRICS)), ("search.model", self.search.model, labels)]
        for name, scenario in self.scenarios.items():
            others = [other for other in self.scenarios if other != name]
            references += [(f"scenarios.{name}.add", source, list(self.sources)) for source in scenario.add]
            references += [(f"scenarios.{name}.against", other, others) for other in scenario.against or ()]
        for key, given, choices in references:
            if given is not None and given not in choices:
                raise ValueError(f"{key}: '{given}' is not a choice here; {suggest(given, choices)}")
        return self

    def variant(self, scenario: Scenario) -> DataVariant:
        return DataVariant(scenario.view or self.data.view, scenario.fraction)

    def training(self, model: Model, scenario: Scenario) -> Train:
        return model.training(self.train).overridden(scenario.train)

    @property
    def views(self) -> list[View]:
        """The data's own, then those of the scenarios."""
        return list(dict.fromkeys([self.data.view, *(each.view or self.data.view for each in self.scenarios.values())]))

    @property
    def variants(self) -> list[DataVariant]:
        """The data's own, then those of the scenarios."""
        return list(dict.fromkeys([DataVariant(self.data.view, 1.0), *map(self.variant, self.scenarios.values())]))

    @property
    def uses(self) -> dict[SourceVariant, list[str]]:
        """What scenarios draw on, in order of first use, each with those scenarios."""
        uses: dict[SourceVariant, list[str]] = {}
        for name, scenario in self.scenarios.items():
            for source in scenario.add:
                uses.setdefault(SourceVariant(source, self.variant(scenario)), []).append(name)
        return uses

    @property
    def used_sources(self) -> dict[str, Source]:
        return {use.source: self.sources[use.source] for use in self.uses}

    def title(self, use: SourceVariant) -> str:
        view, fraction, *_ = use.variant
        return source_title(use.source, None if view == self.data.view else view, fraction)

    def waiting_for(self, use: SourceVariant) -> list[str]:
        """The scenarios that take a source as it was fitted alone, rather than search it with their training."""

        def searches_it(model: Model, name: str) -> bool:
            return bool(self.sources[use.source].searched and self.training(model, self.scenarios[name]).searched)

        return [name for name in self.uses[use] if not all(searches_it(model, name) for model in self.models)]

    @property
    def search_budget(self) -> int:
        grids = [size for source in self.used_sources.values() if 1 < (size := grid_size(source.searched)) < math.inf]
        return self.search.trials or int(max(grids, default=27))

    @property
    def search_model(self) -> Model:
        return next(model for model in self.models if self.search.model in (None, model.title))
