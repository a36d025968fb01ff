"""How alike images are: within and between real classes, and between a source's and the real ones."""

from __future__ import annotations

import asyncio
import math
from dataclasses import replace
from itertools import combinations

from raybench.data.settings import DataVariant
from raybench.engine.runner import together
from raybench.pipeline.stages.context import Context
from raybench.pipeline.stages.findings import SourceComparison
from raybench.pipeline.stages.samples import stock
from raybench.quality.fidelity import Fidelity, FidelityResult
from raybench.quality.samples import StoredSamples
from raybench.quality.tasks import Copies, Distances, Histograms, RealFeatures, Similarity
from raybench.sources.source import Sampler
from raybench.study.design import SourceVariant

STAGE = "Compare images"
FULL_PAIRS = 10
"""With more pairs of classes than this, each is compared on fewer images, so that the work stays the same."""


async def class_similarity(context: Context, data: DataVariant) -> dict[tuple[int, int], Histograms]:
    train, images, labels = (
        context.splits[data].train,
        context.study.quality.similarity or 0,
        range(len(context.classes)),
    )
    pairs = list(combinations(labels, 2))
    fewer = max(2, round(images * min(1, math.sqrt(FULL_PAIRS / len(pairs)))))
    tasks = {(a, a): Similarity(train, a, a, images) for a in labels} | {
        (a, b): Similarity(train, a, b, fewer) for a, b in pairs
    }
    results = await together(context.runner.result(task, STAGE, "similarity") for task in tasks.values())
    return dict(zip(tasks, results, strict=True))


async def class_distances(context: Context, data: DataVariant) -> dict[tuple[int, int], tuple[float, float]]:
    quality, train, name = context.study.quality, context.splits[data].train, "FID between classes"
    labels = [label for label, count in enumerate(train.counts) if count > 1]
    if not (pairs := list(combinations(labels, 2))):
        return {}
    real = tuple(RealFeatures(quality.features, train, label) for label in labels)
    await together(context.runner.result(each, STAGE, name) for each in real)
    task = Distances(real, None if len(pairs) <= FULL_PAIRS else quality.similarity)
    found = await context.runner.result(task, STAGE, name)
    return dict(zip(pairs, zip(found.fid, found.kid, strict=True), strict=False))


async def compare_source(context: Context, variant: SourceVariant) -> SourceComparison:
    """Every fold and replicate is measured and searched for copies, but similarity describes only the first."""
    runner, quality, train = context.runner, context.study.quality, context.splits[variant.data].train
    labels, sampler = context.labels(variant), (await context.choices[variant]).sampler
    images = 0 if variant.repeat else quality.similarity or 0
    await stock(runner, sampler, [(label, images) for label in labels], context.design.title(variant))
    unfiltered = replace(sampler, with_copies=True) if isinstance(sampler, StoredSamples) else sampler
    copies = Copies(unfiltered, train, tuple(labels), quality.samples)
    counting = asyncio.create_task(runner.result(copies, STAGE, f"copies in {context.design.name(variant)}"))
    tasks = {label: Similarity(train, label, sampler, images) for label in labels if images}
    comparing = asyncio.create_task(together(runner.result(task, STAGE, "similarity") for task in tasks.values()))
    fidelity = asyncio.create_task(_fidelity(context, variant, sampler))
    await together([counting, comparing, fidelity])
    similarity = dict(zip(tasks, comparing.result(), strict=True))
    return SourceComparison(similarity, copies, counting.result(), fidelity.result())


async def _fidelity(context: Context, variant: SourceVariant, sampler: Sampler) -> dict[int, FidelityResult]:
    """For the classes that have two validation images or more. No test image is looked at."""
    quality, splits = context.study.quality, context.splits[variant.data]
    name = f"fidelity of {context.design.name(variant)}"

    async def of_class(label: int) -> FidelityResult:
        real, held_out = (RealFeatures(quality.features, images, label) for images in (splits.train, splits.val))
        await together(context.runner.result(each, STAGE, name) for each in (real, held_out))
        return await context.runner.result(Fidelity(sampler, real, held_out, quality.samples), STAGE, name)

    labels = [each for each in context.labels(variant) if min(splits.val.counts[each], sampler.available(each, 2)) > 1]
    return dict(zip(labels, await together(map(of_class, labels)), strict=True))
