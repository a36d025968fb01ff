"""Choosing a source's or a scenario's settings, on validation images alone."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from math import inf, nan

from raybench.classify.settings import Model, Train
from raybench.classify.tasks import TrainingSpec, Trial
from raybench.config.searchable import Dimension, grid_size
from raybench.engine.progress import ProgressItem
from raybench.engine.runner import together
from raybench.pipeline.stages.context import Context
from raybench.pipeline.stages.findings import Choice, Searched, Tuning
from raybench.pipeline.stages.halving import rounds
from raybench.pipeline.stages.proposals import Point, Proposer
from raybench.seeds import derive
from raybench.sources.added import FittedSource
from raybench.sources.source import Recipe
from raybench.storage.store import Json
from raybench.study.schema import SourceVariant

SEED = derive("search")
"""One that no run uses."""


async def search_source(context: Context, use: SourceVariant, recipe: Recipe) -> Choice:
    """Scored with the search model, in the first scenario that waits for the outcome."""
    study, model = context.study, context.study.search_model
    name = study.waiting_for(use)[0]
    scenario = study.scenarios[name]
    # Sources that are searched later are left out, as they in turn wait for this one.
    later = [each.source for each in list(study.uses)[list(study.uses).index(use) :] if each.variant == use.variant]
    left_out = {source: None for source in later if study.sources[source].searched}

    async def course(point: Point) -> TrainingSpec:
        sources = await context.sources(scenario, but=left_out) | {use.source: recipe.at(dict(point))}
        return context.course(model, scenario, study.training(model, scenario).at({}), sources, SEED)

    size = grid_size(recipe.searched)
    budget = int(size) if size < inf else study.search_budget
    searched = await _search(context, study.title(use), model, name, recipe.searched, budget, course)
    return Choice(recipe.at(dict(searched.best)), searched=searched)


async def tune(context: Context, model: Model, name: str) -> Tuning:
    """All that a model's runs in a scenario need.

    Where training settings are searched, the scenario's sources are searched with them, on one budget. So every
    scenario gets as many tries, however much it has to choose.
    """
    study, scenario = context.study, context.study.scenarios[name]
    train = study.training(model, scenario)
    if not train.searched:
        return Tuning(train, await context.sources(scenario, but={}))
    recipes = {each: s for each in scenario.add if isinstance(s := study.sources[each], Recipe) and s.searched}
    dimensions = train.searched | {f"{each}.{key}": d for each, s in recipes.items() for key, d in s.searched.items()}

    async def settings(point: Point) -> tuple[Train, dict[str, FittedSource]]:
        values = dict(point)
        own = {each: s.at({key: values[f"{each}.{key}"] for key in s.searched}) for each, s in recipes.items()}
        return train.at({key: values[key] for key in train.searched}), await context.sources(scenario, recipes) | own

    async def course(point: Point) -> TrainingSpec:
        return context.course(model, scenario, *await settings(point), SEED)

    budget = int(min(study.search_budget, grid_size(dimensions)))
    searched = await _search(context, f"{model.title}, {name}", model, name, dimensions, budget, course)
    return Tuning(*await settings(searched.best), searched)


async def _search(
    context: Context,
    title: str,
    model: Model,
    scenario: str,
    dimensions: dict[str, Dimension],
    budget: int,
    course: Callable[[Point], Awaitable[TrainingSpec]],
) -> Searched:
    """Proposals learn from the first round's scores. Later rounds continue the best settings so far."""
    study, runner, settings = context.study, context.runner, context.study.scenarios[scenario]
    plan = rounds(budget, study.search.epochs or study.training(model, settings).epochs, study.search.halving)
    expect = partial(runner.progress.expect, f"Search {title}", title, probe=context.probe(model, settings))
    items: list[list[ProgressItem]] = [
        [expect((epochs - before) * context.epoch_images(model, settings)) for _ in range(count)]
        for before, (count, epochs) in zip([0, *(each.epochs for each in plan)], plan, strict=False)
    ]
    latest: dict[Point, Json] = {}

    async def train(point: Point, turn: int) -> Json:
        item, epochs = items[turn].pop(), plan[turn].epochs
        item.name = f"{title} with {', '.join(f'{key} {value}' for key, value in point)}"
        spec = await course(point)
        spec = replace(spec, train=spec.train.at({"epochs": plan[-1].epochs}))  # a schedule spans all rounds
        facts = await runner.result(Trial(spec, epochs, epochs < plan[-1].epochs), item)
        return facts | {"seconds": facts.get("seconds", nan) + (latest[point]["seconds"] if turn else 0)}

    async def play(points: list[Point], turn: int) -> None:
        latest.update(zip(points, await together(train(point, turn) for point in points), strict=True))

    def ranked(points: Iterable[Point]) -> list[Point]:
        return sorted(points, key=lambda point: (-latest[point]["score"], latest[point]["loss"]))

    proposer = Proposer(dimensions, budget, study.search.batch)
    while batch := proposer.next_batch({point: facts["score"] for point, facts in latest.items()}):
        await play(batch, 0)
    ranking = ranked(latest)
    for turn, (count, _) in enumerate(plan[1:], start=1):
        await play(ranking[:count], turn)
        ranking = ranked(ranking[:count])
    runner.progress.forget([item for unused in items for item in unused])  # of a space smaller than the budget
    return Searched(model.title, scenario, latest, ranking[0])
