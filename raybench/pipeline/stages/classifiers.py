"""Training one classifier, and only then letting it see the test images."""

from __future__ import annotations

from collections.abc import Awaitable
from functools import partial

from raybench.classify.settings import Model
from raybench.classify.tasks import Prediction, Run, Saliency
from raybench.engine.progress import INFERENCE, ProgressItem
from raybench.engine.runner import together
from raybench.pipeline.stages.context import Context
from raybench.pipeline.stages.findings import Trained, Tuning
from raybench.seeds import derive
from raybench.sources.source import Generator
from raybench.storage.store import Json


async def classify(context: Context, model: Model, name: str, seed: int, tuning: Awaitable[Tuning]) -> Trained:
    study, runner, scenario = context.study, context.runner, context.study.scenarios[name]
    tests, epochs = context.material(scenario).tests, study.training(model, scenario).epochs
    expect = _expecting(context, model, name, seed)
    training = expect("Classifiers", images=epochs * context.epoch_images(model, scenario))
    testing = [expect("Testing", images=sum(images.counts) * INFERENCE) for images in tests.values()]

    tuned = await tuning
    course = context.course(model, scenario, tuned.train, tuned.sources, derive("run", seed + scenario.seed_offset))
    facts = await runner.result(run := Run(course, epochs), training)
    predictions = {split: Prediction(run, images) for split, images in tests.items()}
    await together(map(runner.result, predictions.values(), testing))
    return Trained(model.title, name, seed, run, facts, predictions)


async def attend(
    context: Context, model: Model, name: str, seed: int, trained: Awaitable[Trained]
) -> dict[str, tuple[Saliency, Json]]:
    """Where a run looks, in each test set."""
    method, material = context.study.saliency, context.material(context.study.scenarios[name])
    if method == "none":
        return {}
    expect = _expecting(context, model, name, seed)
    items = [expect("Saliency", images=min(Saliency.MOST, sum(pack.counts))) for pack in material.tests.values()]
    run = (await trained).run
    tasks = [Saliency(run, images, material.masks.get(split), method) for split, images in material.tests.items()]
    facts = await together(map(context.runner.result, tasks, items))
    return dict(zip(material.tests, zip(tasks, facts, strict=True), strict=True))


def _expecting(context: Context, model: Model, name: str, seed: int) -> partial[ProgressItem]:
    scenario = context.study.scenarios[name]
    waits = any(isinstance(context.study.sources[source], Generator) for source in scenario.add)
    return partial(
        context.runner.progress.expect,
        name=f"{model.title}, {name}, seed {seed}",
        probe=context.probe(model, scenario),
        lane="after" if waits else "trial",
    )
