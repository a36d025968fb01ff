"""Everything that a study file can say."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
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
from raybench.config.searchable import Dimension, grid_size
from raybench.config.settings import PREPARED, Gpu, Many, Settings, Tracker
from raybench.data.settings import Data, View
from raybench.errors import suggest
from raybench.quality.settings import Quality
from raybench.sources import kinds
from raybench.sources.source import Source
from raybench.stats.metrics import METRICS
from raybench.study import amounts

MAX_POINTS = 10_000
Fraction = Annotated[float, Field(gt=0, le=1)]


class Scenario(Settings):
    add: dict[str, amounts.Amounts] = Field({})
    """The amount of images that each source adds to the real training set, or a grid of amounts to search."""
    real: bool = True
    """Whether the real images are trained on too, and not only those that sources made from them."""
    transform: Transform | None = None
    """Applied to all training images, and redrawn every epoch."""
    train: Train = Train()
    """The training settings in which it differs from its models."""
    view: View | None = None
    """By default, that of the data."""
    fraction: Fraction = 1.0
    """The fraction of the real training set that it and its sources see."""
    against: Many[str] | None = None
    """The scenarios that this one is judged against. By default, the first with its view and fraction."""
    seed_offset: NonNegativeInt = 0
    """Added to each seed, so that two equal scenarios can serve as a control."""

    @field_serializer("train")
    def _only_differences(self, train: Train) -> dict[str, Any]:
        return train.model_dump(exclude_unset=True)

    @model_validator(mode="after")
    def _has_images(self) -> Self:
        if not self.real and not self.add:
            raise ValueError("with `real: false` it needs a source to `add`")
        return self

    @property
    def searched(self) -> dict[str, Dimension]:
        return {f"{source}.amount": Dimension(grid) for source, grid in self.add.items() if len(grid) > 1}

    def at(self, values: Mapping[str, Any]) -> Self:
        """With one amount for each source: the one in `values`, else the first."""
        add = {source: (values.get(f"{source}.amount", grid[0]),) for source, grid in self.add.items()}
        return self.model_copy(update={"add": add})

    def additions(self, real: Sequence[int]) -> dict[str, tuple[int, ...]]:
        """The most images that each source adds to each class, given each class's real ones."""
        counts = {source: [amounts.additions(amount, real) for amount in grid] for source, grid in self.add.items()}
        return {source: tuple(map(max, zip(*each, strict=True))) for source, each in counts.items()}

    def added(self, real: Sequence[int]) -> int:
        """The same in all."""
        return sum(map(sum, self.additions(real).values()))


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
        raise ValueError(f"a source needs a `kind`: {', '.join(kinds())}")
    if (kind := kinds().get(str(given["kind"]))) is None:
        raise ValueError(f"unknown kind '{given['kind']}'; {suggest(str(given['kind']), kinds())}")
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
    """Repeat every scenario on these fractions of the training set."""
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

    def training(self, model: Model, scenario: Scenario) -> Train:
        return model.training(self.train).overridden(scenario.train)

    @property
    def views(self) -> list[View]:
        """The data's own, then those of the scenarios."""
        return list(dict.fromkeys([self.data.view, *(each.view or self.data.view for each in self.scenarios.values())]))

    @property
    def used_sources(self) -> dict[str, Source]:
        """In order of first use."""
        return {name: self.sources[name] for scenario in self.scenarios.values() for name in scenario.add}

    @property
    def search_budget(self) -> int:
        grids = [size for source in self.used_sources.values() if 1 < (size := grid_size(source.searched)) < math.inf]
        return self.search.trials or int(max(grids, default=27))

    @property
    def search_model(self) -> Model:
        return next(model for model in self.models if self.search.model in (None, model.title))

    def portable(self) -> Self:
        """What the stages need once the images are prepared: it names no image, and holds its plug-ins' code."""
        data = Data(path=PREPARED, size=self.data.size, view=self.data.view, split=self.data.split)
        sources = {name: source.portable() for name, source in self.used_sources.items()}
        plugins = tuple(plugin.portable() for plugin in self.plugins)
        return self.model_copy(update={"data": data, "sources": sources, "plugins": plugins})
