"""What all stages of a running study share."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from raybench.classify.settings import Model, Train
from raybench.classify.tasks import Run, TrainingSpec, steps_per_epoch
from raybench.data.dataset import PreparedSplits
from raybench.data.settings import DataVariant
from raybench.engine.progress import INFERENCE, Probe
from raybench.engine.runner import Runner
from raybench.pipeline.stages.findings import Choice
from raybench.sources.added import AddedImages, FittedSource
from raybench.sources.folder import FolderSource
from raybench.study.amounts import additions
from raybench.study.resolve import classes_asked
from raybench.study.schema import Scenario, SourceVariant, Study

PROBE_STEPS = 1000


@dataclass
class Context:
    study: Study
    classes: tuple[str, ...]
    materials: Mapping[DataVariant, PreparedSplits]
    pools: Mapping[str, FolderSource]
    runner: Runner
    choices: dict[SourceVariant, asyncio.Task[Choice]] = field(default_factory=dict)
    """Each source's fitting, which later stages wait for."""

    def material(self, scenario: Scenario) -> PreparedSplits:
        return self.materials[self.study.variant(scenario)]

    def labels(self, use: SourceVariant) -> list[int]:
        return classes_asked(use, self.study, self.materials)

    async def sources(self, scenario: Scenario, but: Mapping[str, object]) -> dict[str, FittedSource]:
        """A scenario's sources, once they are fitted."""
        uses = [SourceVariant(name, self.study.variant(scenario)) for name in scenario.add if name not in but]
        return {use.source: (await self.choices[use]).source for use in uses}

    def course(
        self, model: Model, scenario: Scenario, train: Train, sources: dict[str, FittedSource], seed: int
    ) -> TrainingSpec:
        study, material = self.study, self.material(scenario)
        amounts = {name: additions(amount, material.train.counts) for name, amount in scenario.add.items()}
        return TrainingSpec(
            backbone=model.backbone,
            train=train,
            real=material.train,
            supplies=tuple(AddedImages(sources[name], counts) for name, counts in amounts.items() if name in sources),
            val=material.val,
            metric=study.metric,
            positive=None if study.positive is None else self.classes.index(study.positive),
            seed=seed,
            steps=self._steps(train, scenario),
            transform=scenario.transform,
        )

    def epoch_images(self, model: Model, scenario: Scenario) -> float:
        """An epoch's work, validation included."""
        train = self.study.training(model, scenario)
        return train.batch_size * self._steps(train, scenario) + sum(self.material(scenario).val.counts) * INFERENCE

    def probe(self, model: Model, scenario: Scenario) -> Probe:
        """A run whose steps take as long as this scenario's."""
        train = self.study.training(model, scenario).at({})
        course = self.course(model, Scenario(transform=scenario.transform), train, {}, seed=0)
        return Probe(Run(replace(course, steps=PROBE_STEPS), epochs=1), PROBE_STEPS * train.batch_size)

    def _steps(self, train: Train, scenario: Scenario) -> int:
        own, whole = self.material(scenario).train.counts, self.materials[self.study.variants[0]].train.counts
        return steps_per_epoch(train, sum(whole), sum(own) + scenario.added(own))
