"""Choosing a source's or a scenario's settings, on validation images alone."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from math import inf

from raybench.classify.spec import TrainingResult
from raybench.classify.tasks import Trial
from raybench.config.searchable import Dimension, grid_size
from raybench.engine.runner import together
from raybench.pipeline.stages.context import Context
from raybench.pipeline.stages.findings import Choice, Searched, Tuning
from raybench.pipeline.stages.halving import rounds
from raybench.pipeline.stages.proposals import Point, Proposer
from raybench.seeds import derive
from raybench.sources.source import Recipe, Sampler
from raybench.study.design import RunId, SourceVariant

SEED = derive("search")
"""One that no run uses."""


async def search_source(context: Context, variant: SourceVariant, recipe: Recipe) -> Choice:
    """Scored with the search model, in the first scenario that waits for the outcome."""
    study, design = context.study, context.design
    run = design.waiting_for(variant)[0]._replace(model=study.search_model.title)
    train, scenario = design.training(run).at({}), study.scenarios[run.scenario].at({})
    # Sources that are searched later are left out, as they in turn wait for this one.
    order = [each.source for each in design.source_variants if each.data == variant.data]
    later = [source for source in order[order.index(variant.source) + 1 :] if study.sources[source].searched]

    def tuning(point: Point) -> Tuning:
        return Tuning(train, scenario, {variant.source: recipe.at(dict(point))})

    size = grid_size(recipe.searched)
    budget = int(size) if size < inf else study.search_budget
    searched = await _search(context, design.title(variant), run, recipe.searched, budget, tuning, later)
    return Choice(recipe.at(dict(searched.best)), searched)


async def search_training(context: Context, run: RunId) -> Tuning:
    """A model's settings in a scenario.

    Where training settings or amounts are searched, the scenario's sources are searched with them, on one budget.
    So every scenario gets as many tries, however much it has to choose.
    """
    study, scenario, train = context.study, context.study.scenarios[run.scenario], context.design.training(run)
    if not context.design.searches_training(run):
        return Tuning(train, scenario)
    sources = {name: study.sources[name] for name in scenario.add}
    recipes = {name: source for name, source in sources.items() if isinstance(source, Recipe) and source.searched}
    dimensions = train.searched | scenario.searched
    dimensions |= {f"{name}.{key}": each for name, recipe in recipes.items() for key, each in recipe.searched.items()}

    def tuning(point: Point) -> Tuning:
        values = dict(point)
        own: dict[str, Sampler] = {
            name: recipe.at({key: values[f"{name}.{key}"] for key in recipe.searched})
            for name, recipe in recipes.items()
        }
        return Tuning(train.at({key: values[key] for key in train.searched}), scenario.at(values), own)

    budget = int(min(study.search_budget, grid_size(dimensions)))
    searched = await _search(context, f"{run.model}, {run.scenario}", run, dimensions, budget, tuning)
    return replace(tuning(searched.best), searched=searched)


async def _search(
    context: Context,
    title: str,
    run: RunId,
    dimensions: dict[str, Dimension],
    budget: int,
    tuning: Callable[[Point], Tuning],
    without: Collection[str] = (),
) -> Searched:
    """Proposals learn from the first round's scores. Later rounds continue the best settings so far."""
    study, search = context.study, context.study.search
    # Amounts alone are all trained to the end, so that their scores make a curve.
    halving = search.halving and dimensions.keys() != study.scenarios[run.scenario].searched.keys()
    plan = rounds(budget, search.epochs or context.design.training(run).epochs, halving)
    latest: dict[Point, TrainingResult] = {}

    async def train(point: Point, turn: int) -> TrainingResult:
        spec = await context.spec(run, tuning(point), SEED, without)
        spec = replace(spec, train=spec.train.at({"epochs": plan[-1].epochs}))  # a schedule spans all rounds
        trial = Trial(spec, plan[turn].epochs, turn < len(plan) - 1, start=plan[turn - 1].epochs if turn else 0)
        name = f"{title} with {', '.join(f'{key} {value}' for key, value in point)}"
        name += "" if run.fold is None else f", fold {run.fold}"
        result = await context.runner.result(context.as_stored(trial), f"Search {title}", name)
        return replace(result, seconds=result.seconds + latest[point].seconds) if turn else result

    async def play(points: list[Point], turn: int) -> None:
        latest.update(zip(points, await together(train(point, turn) for point in points), strict=True))

    def ranked(points: Iterable[Point]) -> list[Point]:
        return sorted(points, key=lambda point: (-latest[point].score, latest[point].loss))

    proposer = Proposer(dimensions, budget, search.batch)
    while batch := proposer.next_batch({point: result.score for point, result in latest.items()}):
        await play(batch, 0)
    ranking = ranked(latest)
    for turn, (count, _) in enumerate(plan[1:], start=1):
        await play(ranking[:count], turn)
        ranking = ranked(ranking[:count])
    return Searched(run, latest, ranking[0])
