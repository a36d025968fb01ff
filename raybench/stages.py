"""The stages of a study. Each is a coroutine that awaits its units, so all work starts as soon as it can."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean

from raybench.classify.settings import Model
from raybench.classify.units import Course, Prediction, Run, Trial, steps_per_epoch
from raybench.data.prepare import Dataset
from raybench.findings import Choice, Trained
from raybench.halving import rounds
from raybench.quality.units import RealFeatures, SnapshotScore
from raybench.runner import Runner, together
from raybench.seeds import derive
from raybench.sources.generating import GeneratorTraining, Snapshot
from raybench.sources.source import Generator, Recipe
from raybench.sources.supply import EXAMPLES_PER_CLASS, Examples, Fitted, Supply
from raybench.store import Facts
from raybench.study.amounts import additions
from raybench.study.resolve import classes_asked
from raybench.study.schema import Scenario, Study


@dataclass
class Stages:
    study: Study
    dataset: Dataset
    runner: Runner
    choices: dict[str, asyncio.Task[Choice]] = field(default_factory=dict)
    """Each used source's fitting, which runs may wait for."""

    async def fit(self, name: str) -> Choice:
        """Make a source's choices, on training and validation images alone."""
        points = self.study.sources[name].points
        if isinstance(points[0], Generator):
            return await self._pick_snapshot(name, points[0])
        if len(points) == 1:
            return Choice(points[0])
        return await self._search(name, [point for point in points if isinstance(point, Recipe)])

    async def run(self, model: Model, scenario: str, seed: int) -> Trained:
        """Train one classifier, then let it see the test images."""
        name, settings = f"{model.title}, {scenario}, seed {seed}", self.study.scenarios[scenario]
        epochs, test, expect = (
            model.training(self.study.train).epochs,
            self.dataset.test,
            self.runner.progress.expect,
        )
        training = expect("Classifiers", name, model.title, epochs * self._epoch_images(model, settings))
        testing = expect("Testing", name, f"testing {model.title}", sum(test.counts))
        sources = await self._sources(settings.add)
        run = Run(self._course(model, settings, sources, derive("run", seed + settings.seed_offset)), epochs)
        facts = await self.runner.result(run, training)
        await self.runner.result(prediction := Prediction(run, test), testing)
        return Trained(model.title, scenario, seed, run, facts, prediction)

    async def examples(self, name: str) -> Examples:
        asked = classes_asked(name, self.study, self.dataset)
        counts = tuple(EXAMPLES_PER_CLASS * (label in asked) for label in range(len(self.dataset.classes)))
        task = self.runner.progress.expect("Pictures", name, f"pictures of {name}", sum(counts))
        unit = Examples(Supply((await self.choices[name]).source, counts), self.dataset.train)
        await self.runner.result(unit, task)
        return unit

    async def _search(self, name: str, points: list[Recipe]) -> Choice:
        study, model = self.study, self.study.search_model
        scenario = next(scenario for scenario in study.scenarios.values() if name in scenario.add)
        plan = rounds(len(points), study.search.epochs or model.training(study.train).epochs, study.search.halving)
        tasks, images = [], self._epoch_images(model, scenario)
        for before, (count, epochs) in zip([0, *(each.epochs for each in plan)], plan, strict=False):
            stage, more = f"Search {name}", (epochs - before) * images
            tasks.append([self.runner.progress.expect(stage, name, model.title, more) for _ in range(count)])
        # Sources that are searched later are left out, as they in turn wait for this one.
        later = [each for each in study.used_sources[study.used_sources.index(name) :] if study.sources[each].searched]
        others = await self._sources(each for each in scenario.add if each not in later)

        latest: dict[Recipe, Facts] = {}
        ranking = points
        for (count, epochs), batch in zip(plan, tasks, strict=True):
            trials = []
            for point, task in zip(ranking[:count], batch, strict=True):
                values = (f"{key} {getattr(point, key)}" for key in study.sources[name].searched)
                task.name = f"{name} with {', '.join(values)}"
                course = self._course(model, scenario, others | {name: point}, derive("search"))
                trials.append(self.runner.result(Trial(course, epochs, epochs < plan[-1].epochs), task))
            latest.update(zip(ranking[:count], await together(trials), strict=True))
            ranking = sorted(ranking[:count], key=lambda point: (-latest[point]["score"], latest[point]["loss"]))
        return Choice(ranking[0], trials=latest)

    async def _pick_snapshot(self, name: str, generator: Generator) -> Choice:
        runner, quality, train = self.runner, self.study.quality, self.dataset.train
        expect, stage = runner.progress.expect, f"Score {name}"
        labels = tuple(self.dataset.classes.index(label) for label in generator.classes or ())
        unit = GeneratorTraining.plan(generator, train, labels)
        training = asyncio.create_task(runner.result(unit, expect(f"Train {name}", name, name, generator.kimg, True)))
        # Judged on the classes that it will be asked for, whichever others it learns.
        real = tuple(RealFeatures(quality.features, train, n) for n in classes_asked(name, self.study, self.dataset))
        tasks = [expect(stage, f"{name}, real images", "features", train.counts[each.label]) for each in real]
        features = asyncio.create_task(together(map(runner.result, real, tasks)))

        async def score(snapshot: Snapshot) -> Facts:
            task = expect(stage, f"{name} at {snapshot.kimg:g} kimg", "features", quality.samples * len(real))
            await features
            await runner.stored(snapshot.key, training)
            return await runner.result(SnapshotScore(snapshot, real, quality.samples), task)

        scoring = asyncio.create_task(together(map(score, unit.snapshots)))
        await together([training, scoring])
        scores = dict(zip(unit.snapshots, scoring.result(), strict=True))
        best = min(scores, key=lambda snapshot: fmean(scores[snapshot]["fid"]))
        return Choice(best, scores=scores, workers=training.result()["workers"])

    async def _sources(self, names: Iterable[str]) -> dict[str, Fitted]:
        return {name: (await self.choices[name]).source for name in names}

    def _course(self, model: Model, scenario: Scenario, sources: dict[str, Fitted], seed: int) -> Course:
        study, dataset = self.study, self.dataset
        amounts = {name: additions(amount, dataset.train.counts) for name, amount in scenario.add.items()}
        return Course(
            backbone=model.backbone,
            train=model.training(study.train),
            real=dataset.train,
            supplies=tuple(Supply(sources[name], counts) for name, counts in amounts.items() if name in sources),
            val=dataset.val,
            metric=study.metric,
            positive=None if study.positive is None else dataset.classes.index(study.positive),
            seed=seed,
        )

    def _epoch_images(self, model: Model, scenario: Scenario) -> float:
        """An epoch's work, in which a validation image counts as a third of a training one."""
        train, real = model.training(self.study.train), self.dataset.train.counts
        return (
            train.batch_size * steps_per_epoch(train, sum(real), scenario.added(real))
            + sum(self.dataset.val.counts) / 3
        )
