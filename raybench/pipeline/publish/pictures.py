"""Findings as sheets of images."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from PIL import Image

from raybench.data.dataset import Dataset
from raybench.pipeline.masking import PredictedMasks
from raybench.pipeline.stages.classifiers import best_run
from raybench.pipeline.stages.findings import Findings
from raybench.results.loading import Picture, PictureKind
from raybench.results.output import Output
from raybench.seeds import derive
from raybench.sources.added import EXAMPLES_PER_CLASS
from raybench.storage.pack import Images
from raybench.study.design import Design
from raybench.study.schema import Study

MAX_TILE = 128


def pictures(
    findings: Findings, study: Study, dataset: Dataset, masks: PredictedMasks | None, output: Output
) -> Iterator[Picture]:
    store = output.store
    classes = dataset.classes
    design = Design(study)
    training_sets = {splits.view: splits.train for splits in reversed(dataset.splits)}
    for view, train in reversed(training_sets.items()):
        title = "real" if len(training_sets) == 1 else f"real ({view})"
        yield sheet("real", title, _by_class(train.open(output.local_store), classes))
    for variant, task in findings.examples.items():
        images = Images(store.array(task.key, "pixels"), store.array(task.key, "labels"))
        yield sheet("source", design.title(variant), _by_class(images, classes))
    for variant, comparison in findings.source_comparisons.items():
        if variant.repeat:
            continue
        rows = {
            f"{classes[label]}{what}": store.array(comparison.nearest.key, f"{array}-{label}")
            for label in comparison.nearest.labels
            for what, array in (("", "made"), (": nearest real", "real"))
        }
        yield sheet("nearest", design.title(variant), rows)
    for model, scenario in dict.fromkeys(run[:2] for run in findings.trained):
        best = best_run({run: each for run, each in findings.trained.items() if run[:2] == (model, scenario)})
        if maps := findings.saliency.get(best, {}).get("test"):
            rows = {name: store.array(maps[0].key, name) for name in maps[1].rows}
            yield sheet("saliency", f"{model}, {scenario}", rows)
    if dataset.marks:
        yield marks_sheet(dataset.marks.open(output.local_store))
    if masks:
        yield sheet("masks", "masks that the segmenter drew", masks.examples(output.local_store))


def marks_sheet(crops: Images) -> Picture:
    rows = {}
    for label, name in ((1, "marked"), (0, "unmarked")):
        for start in range(0, len(own := crops.of(label)), EXAMPLES_PER_CLASS):
            rows[f"{name} {start + 1}…"] = own[start : start + EXAMPLES_PER_CLASS]
    return sheet("marks", "annotation marks", rows)


def sheet(kind: PictureKind, title: str, rows: Mapping[str, np.ndarray]) -> Picture:
    """From uint8 [n, size, size, channel] for each row. A short row ends in white."""
    _, size, _, channels = next(iter(rows.values())).shape
    tiles = np.full((len(rows), EXAMPLES_PER_CLASS, size, size, channels), 255, np.uint8)
    for slots, row in zip(tiles, rows.values(), strict=True):
        slots[: len(row)] = row[:EXAMPLES_PER_CLASS]
    image = Image.fromarray(tiles.swapaxes(1, 2).reshape(len(rows) * size, -1, channels).squeeze())
    if size > MAX_TILE:
        image = image.resize((EXAMPLES_PER_CLASS * MAX_TILE, len(rows) * MAX_TILE))
    image.save(file := io.BytesIO(), "PNG")
    return Picture(kind, title, list(rows), file.getvalue())


def _by_class(images: Images, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """A seeded random sample of each class. The first images of a class are often one patient's."""
    rows = {}
    for label in np.unique(images.labels):
        rng = np.random.default_rng(derive("sheet", int(label)))
        shuffled = rng.permutation(np.flatnonzero(images.labels == label))
        rows[classes[label]] = images.pixels[shuffled[:EXAMPLES_PER_CLASS]]
    return rows
