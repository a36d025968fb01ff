"""How alike images are: within and between real classes, and between a source's and the real ones."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations

from raybench.data.settings import DataVariant
from raybench.engine.progress import Lane, Probe, ProgressItem
from raybench.engine.runner import together
from raybench.pipeline.stages.context import Context
from raybench.pipeline.stages.findings import Comparisons, Row, where
from raybench.quality.tasks import Copies, Distances, RealFeatures, Similarity
from raybench.sources.added import GeneratedSource
from raybench.storage.pack import Pack
from raybench.storage.store import Json
from raybench.study.schema import SourceVariant

STAGE = "Compare images"
FULL_PAIRS = 10
"""With more pairs of classes than this, each is compared on fewer images, so that the work stays the same."""
PROBE_IMAGES = 100


async def of_classes(context: Context, variant: DataVariant) -> Comparisons:
    train, images, classes = context.materials[variant].train, context.study.quality.similarity or 0, context.classes
    pairs = list(combinations(range(len(classes)), 2))
    fewer = max(2, round(images * min(1, math.sqrt(FULL_PAIRS / len(pairs)))))

    async def compare(a: int, b: int) -> Iterator[Row]:
        task = Similarity(train, a, b, images if a == b else fewer)
        facts = await context.runner.result(task, _expect(context, train, task.pairs, lane="trial"))
        return _bins(facts, where(None, variant) | {"set_a": classes[a], "set_b": classes[b]})

    rows = await together(compare(*pair) for pair in [*((n, n) for n in range(len(classes))), *pairs])
    return Comparisons(similarity=[row for each in rows for row in each])


async def class_distances(context: Context) -> Comparisons:
    """FID and KID between the classes of the whole training set."""
    runner, features = context.runner, context.study.quality.features
    train = context.materials[context.study.variants[0]].train
    real = tuple(RealFeatures(features, train, label) for label, count in enumerate(train.counts) if count > 1)
    if len(real) < 2:
        return Comparisons()
    expect = partial(runner.progress.expect, STAGE, "FID between classes")
    items = [expect(train.counts[each.label], Probe(real[0], train.counts[real[0].label])) for each in real]
    last = expect(0)
    await together(map(runner.result, real, items))
    few = math.comb(len(real), 2) <= FULL_PAIRS
    facts = await runner.result(Distances(real, None if few else context.study.quality.similarity), last)
    names = [
        {"label_a": context.classes[a.label], "label_b": context.classes[b.label]} for a, b in combinations(real, 2)
    ]
    values = zip(names, facts["fid"], facts["kid"], strict=True)
    return Comparisons(
        distances=[row | {"fid": fid, "kid": kid, "features": features.title} for row, fid, kid in values]
    )


async def of_source(context: Context, use: SourceVariant) -> Comparisons:
    runner, quality, train = context.runner, context.study.quality, context.materials[use.variant].train
    labels, images, shared = context.labels(use), quality.similarity or 0, where(use.source, use.variant)
    sizes = {label: images * min(images, train.counts[label]) for label in labels if images}
    items = [_expect(context, train, pairs, lane="after") for pairs in sizes.values()]
    copying = runner.progress.expect(STAGE, f"copies in {context.study.title(use)}", 0)
    made = (await context.choices[use]).source
    assert isinstance(made, GeneratedSource)

    copies = Copies(made, train, tuple(labels), quality.samples)
    counting = asyncio.create_task(runner.result(copies, copying))
    tasks = [Similarity(train, label, made, images) for label in sizes]
    comparing = asyncio.create_task(together(map(runner.result, tasks, items)))
    await together([counting, comparing])
    names = [context.classes[label] for label in labels]
    counts = zip(names, counting.result()["samples"], counting.result()["copies"], strict=True)
    return Comparisons(
        similarity=[
            row
            for name, facts in zip(names, comparing.result(), strict=False)
            for row in _bins(facts, shared | {"set_a": name, "set_b": name})
        ],
        copies=[shared | {"label": name, "samples": n, "copies": k, "share": k / n} for name, n, k in counts],
        nearest=copies,
    )


def _expect(context: Context, train: Pack, pairs: int, lane: Lane) -> ProgressItem:
    probe = Similarity(
        train, train.counts.index(max(train.counts)), train.counts.index(min(train.counts)), PROBE_IMAGES
    )
    return context.runner.progress.expect(STAGE, "similarity", pairs, Probe(probe, max(1, probe.pairs)), lane)


def _bins(facts: Json, sets: Row) -> Iterator[Row]:
    for metric, bins in facts.items():
        for values in zip(*bins.values(), strict=True):
            yield sets | {"metric": metric} | dict(zip(bins, values, strict=True))
