"""Sizing a study to its data and hardware. Whatever it says itself is kept."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from statistics import median
from typing import Any, TypeVar

from raybench.classify.settings import Model
from raybench.config.settings import Settings
from raybench.data.inputs import Inputs, Item
from raybench.data.settings import Split
from raybench.errors import InputError
from raybench.study.schema import Study

S = TypeVar("S", bound=Settings)

LOOKED_AT = 25
CPU_MODEL = "mobilenetv3_small_100"
FOLDS, SEEDS_PER_FOLD = 5, 3
MAX_PATIENTS = 5000
"""With more, one split's test set is large enough."""


def fit(study: Study, inputs: Inputs, on_gpu: bool) -> tuple[Study, list[str]]:
    """The fitted study, and what was chosen in words."""
    own = [item for item in inputs.items if item.split in ("train", "val", "test") and not item.unwanted]
    images, classes, side = len(own), len(inputs.classes), _typical_side(inputs)
    chosen = [
        f"Fitted to {images:,} images of about {side} px in {classes} classes, and {'a' if on_gpu else 'no'} GPU."
    ]

    def fill(key: str, settings: S, **values: Any) -> S:
        unset = {name: value for name, value in values.items() if name not in settings.model_fields_set}
        if unset:
            chosen.append(f"{key}: {', '.join(f'{name} {value}' for name, value in unset.items())}.")
        return settings.model_copy(update=unset)

    # Pretrained networks gain from enlarging even tiny images.
    data = fill("data", study.data, size=128 if on_gpu else 96)
    split = fill("data.split", data.split, **_split(study, own))
    if not split.folds and any(scenario.fraction < 1 for scenario in study.scenarios.values()):
        split = fill("data.split", split, replicates="each")
    training = _training_images(split, own, classes)
    if not on_gpu and "models" not in study.model_fields_set:
        study = study.model_copy(update={"models": (Model(name=CPU_MODEL),)})
        chosen.append(f"models: {CPU_MODEL}.")
    if split.folds:
        study = fill("In each fold", study, seeds=SEEDS_PER_FOLD)

    min_steps, max_steps, epochs = (1500, 30_000, 25) if on_gpu else (200, 2000, 10)
    epochs = _clamp(max_steps * study.train.batch_size // training, 5, epochs)
    train = fill("train", study.train, epochs=epochs, min_steps=min_steps)
    detail = min(data.size, max(32, side))
    sources = {
        name: fill(f"sources.{name}", source, **source.defaults_for(detail, training, on_gpu))
        for name, source in study.used_sources.items()
    }
    quality = fill("quality", study.quality, samples=_clamp((8000 if on_gpu else 600) // classes, 50, 2000))
    if not on_gpu and "features" not in quality.model_fields_set:
        quality = quality.model_copy(update={"features": fill("quality.features", quality.features, size=96)})

    fitted = {"data": data.model_copy(update={"split": split}), "train": train, "quality": quality}
    return study.model_copy(update=fitted | {"sources": study.sources | sources, "fit": False}), chosen


def _split(study: Study, items: list[Item]) -> dict[str, float]:
    """Folds where they are affordable and no test set is given. Small sets hold out more, and large ones less."""
    split, images = study.data.split, len(items)
    given = set() if split.reshuffle else {item.split for item in items}
    patients = Counter(label for label, _ in {(item.label, item.patient or item.name) for item in items})
    left_open = "test" not in given and not {"test", "folds"} & split.model_fields_set
    suited = min(patients.values()) >= 2 * FOLDS and patients.total() < MAX_PATIENTS
    if split.folds or (left_open and suited and all(each.fitted_here for each in study.used_sources.values())):
        return {"folds": FOLDS, "val": 0.15 if images < 500 else min(0.1, round(3000 / images, 4))}
    sizes = {"val": min(0.15, round(3000 / images, 4)), "test": min(0.2, round(10_000 / images, 4))}
    return {
        name: size
        for name, size in ({"val": 0.2, "test": 0.25} if images < 500 else sizes).items()
        if name not in given
    }


def _training_images(split: Split, items: list[Item], classes: int) -> int:
    def count(size: float) -> float:
        return size * (classes if size >= 1 else len(items))

    if split.folds:
        return max(1, round(len(items) * (1 - 1 / split.folds) - count(split.val)))
    given = Counter(item.split for item in items)
    held = sum(count(getattr(split, name)) for name in ("val", "test") if not given[name])
    return max(1, round(given["train"] - held))


def _typical_side(inputs: Inputs) -> int:
    sides = []
    for item in inputs.items[:: max(1, len(inputs.items) // LOOKED_AT)]:
        with suppress(InputError):  # all unreadable images are named together, later
            sides.append(min(item.listing.read(item.file).image.size))
    return round(median(sides or [128]))


def _clamp(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))
