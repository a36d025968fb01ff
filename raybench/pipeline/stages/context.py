"""What all stages of a running study share."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from raybench.classify.spec import TrainingSpec, steps_per_epoch
from raybench.classify.tasks import Fit
from raybench.data.dataset import PreparedSplits
from raybench.data.settings import DataVariant
from raybench.engine.runner import Runner, together
from raybench.pipeline.stages.findings import Choice, Tuning
from raybench.pipeline.stages.samples import stock
from raybench.sources.added import AddedImages
from raybench.sources.source import Sampler
from raybench.stats.metrics import depends_on_positive
from raybench.study.design import Design, RunId, SourceVariant
from raybench.study.schema import Study

F = TypeVar("F", bound=Fit)


@dataclass
class Context:
    design: Design
    classes: tuple[str, ...]
    splits: Mapping[DataVariant, PreparedSplits]
    runner: Runner
    choices: dict[SourceVariant, asyncio.Task[Choice]] = field(default_factory=dict)
    """Each source's fitting, which later stages wait for."""

    @property
    def study(self) -> Study:
        return self.design.study

    def labels(self, variant: SourceVariant) -> list[int]:
        return self.design.labels_asked(variant, self.splits)

    async def samplers(self, run: RunId, tuning: Tuning, without: Collection[str] = ()) -> dict[str, Sampler]:
        """A run's sources in the scenario's order, once they are fitted."""
        return {
            variant.source: tuning.recipes.get(variant.source) or (await self.choices[variant]).sampler
            for variant in self.design.sources(run)
            if variant.source not in without
        }

    async def spec(self, run: RunId, tuning: Tuning, seed: int, without: Collection[str] = ()) -> TrainingSpec:
        scenario, splits = tuning.scenario, self.splits[self.design.data(run)]
        real, additions = splits.train.counts, scenario.additions(splits.train.counts)
        whole = sum(self.splits[self.design.whole(run)].train.counts)
        own = scenario.added(real) + (sum(real) if scenario.real else 0)
        samplers = await self.samplers(run, tuning, without)
        titles = {variant.source: self.design.title(variant) for variant in self.design.sources(run)}
        await together(
            stock(self.runner, samplers[name], enumerate(additions[name]), titles[name]) for name in samplers
        )
        return TrainingSpec(
            backbone=self.design.models[run.model].backbone,
            train=tuning.train,
            real=splits.train,
            added=tuple(AddedImages(sampler, additions[name]) for name, sampler in samplers.items()),
            val=splits.val,
            metric=self.study.metric,
            positive=self._positive if depends_on_positive(self.study.metric, len(self.classes)) else None,
            seed=seed,
            steps=steps_per_epoch(tuning.train, whole, own),
            transform=scenario.transform,
            added_only=not scenario.real,
        )

    def as_stored(self, task: F) -> F:
        """`task`, or its twin in a store of format 2, whose keys hold `positive` even where it changes nothing."""
        if task.spec.positive == self._positive:
            return task
        twin = replace(task, spec=replace(task.spec, positive=self._positive))
        return twin if self.runner.store.has(twin.key) else task

    @property
    def _positive(self) -> int | None:
        return None if self.study.positive is None else self.classes.index(self.study.positive)
