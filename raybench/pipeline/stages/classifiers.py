"""Training one classifier, and only then letting it see the test images."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Mapping

import pandas as pd

from raybench.classify.tasks import Prediction, Run, Saliency, SaliencyResult
from raybench.engine.runner import settled, together
from raybench.pipeline.stages.context import Context
from raybench.pipeline.stages.findings import Trained, Tuning
from raybench.results.best import ranked
from raybench.seeds import derive
from raybench.study.design import RunId


async def train_and_test(context: Context, run: RunId, tuning: Awaitable[Tuning]) -> Trained:
    tuned, tests = await tuning, context.splits[context.design.data(run)].tests
    seed = run.seed + tuned.scenario.seed_offset
    spec = await context.spec(run, tuned, derive("run", seed) if run.fold is None else derive("run", seed, run.fold))
    task = context.as_stored(Run(spec, tuned.train.epochs))
    result = await context.runner.result(task, "Classifiers", str(run))
    predictions = {split: Prediction(task, images) for split, images in tests.items()}
    await together(context.runner.result(each, "Testing", str(run)) for each in predictions.values())
    return Trained(task, result, predictions)


async def map_saliency(
    context: Context, run: RunId, runs: Mapping[RunId, asyncio.Task[Trained]]
) -> dict[str, tuple[Saliency, SaliencyResult]]:
    """Where a run looks, in each test set. Without masks to measure against, only the best run's maps are used."""
    method, splits = context.study.saliency, context.splits[context.design.data(run)]
    if method == "none":
        return {}
    task = (await runs[run]).run
    if not splits.masks:
        rivals, _ = await settled({other: each for other, each in runs.items() if other[:2] == run[:2]})
        if run != best_run(rivals):
            return {}
    tasks = [Saliency(task, images, splits.masks.get(split), method) for split, images in splits.tests.items()]
    results = await together(context.runner.result(each, "Saliency", str(run)) for each in tasks)
    return dict(zip(splits.tests, zip(tasks, results, strict=True), strict=True))


def best_run(trained: Mapping[RunId, Trained]) -> RunId:
    rows = [run._asdict() | {"score": each.result.score} for run, each in trained.items()]
    return list(trained)[int(ranked(pd.DataFrame(rows)).index[0])]
