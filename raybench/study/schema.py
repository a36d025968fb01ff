"""Everything that a study file can say."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    field_serializer,
    field_validator,
    model_validator,
)

from raybench.classify.settings import Model, Train
from raybench.data.settings import Data
from raybench.errors import suggest
from raybench.quality.settings import Quality
from raybench.settings import Gpu, Settings
from raybench.stats.metrics import METRICS
from raybench.study import amounts
from raybench.study.space import Space


class Scenario(Settings):
    add: dict[str, Annotated[str, AfterValidator(amounts.checked)]] = Field({})
    """The amount of images that each source adds to the real training set."""
    against: tuple[str, ...] | None = None
    """The scenarios that this one is judged against. By default, the first."""
    seed_offset: NonNegativeInt = 0
    """Added to each seed, so that two equal scenarios can serve as a control."""

    @field_validator("against", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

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


class Study(Settings):
    name: str = Field(min_length=1)
    data: Data
    sources: dict[str, Annotated[Space, PlainValidator(Space.parse), PlainSerializer(Space.written)]] = Field({})
    scenarios: dict[str, Scenario] = Field(min_length=1)
    models: tuple[Model, ...] = Field((Model(name="efficientnet_b0"),), min_length=1)
    train: Train = Train()
    seeds: int = Field(5, ge=1, le=1000)
    metric: str = "balanced_accuracy"
    """Decides every choice, and the verdicts."""
    positive: str | None = None
    """The class whose precision, recall and so on are meant. By default, the mean over classes."""
    margin: float = Field(0.01, ge=0, lt=1)
    """Differences in the metric that are smaller than this do not matter."""
    search: Search = Search()
    quality: Quality = Quality()
    gpu: Gpu = Gpu()

    @field_validator("models", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | dict) else given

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

    @property
    def used_sources(self) -> list[str]:
        """The sources that scenarios draw on, in order of first use."""
        return list(dict.fromkeys(name for scenario in self.scenarios.values() for name in scenario.add))

    @property
    def search_model(self) -> Model:
        return next(model for model in self.models if self.search.model in (None, model.title))
