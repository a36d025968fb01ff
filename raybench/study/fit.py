"""Sizing a study to its data and hardware. Whatever it says itself is kept."""

from __future__ import annotations

from contextlib import suppress
from statistics import median
from typing import Any, TypeVar

from raybench.config.settings import Settings
from raybench.data.inputs import Inputs
from raybench.errors import InputError
from raybench.study.schema import Study

S = TypeVar("S", bound=Settings)

LOOKED_AT = 25


def fit(study: Study, inputs: Inputs, on_gpu: bool) -> tuple[Study, list[str]]:
    """The fitted study, and what was chosen in words."""
    chosen: list[str] = []

    def fill(key: str, settings: S, **values: Any) -> S:
        unset = {name: value for name, value in values.items() if name not in settings.model_fields_set}
        if unset:
            chosen.append(f"{key}: {', '.join(f'{name} {value}' for name, value in unset.items())}")
        return settings.model_copy(update=unset)

    own = [item for item in inputs.items if item.split in ("train", "val", "test") and not item.unwanted]
    images, classes, side = len(own), len(inputs.classes), _typical_side(inputs)
    # Pretrained networks gain from enlarging tiny images, which only a GPU can afford.
    smallest, largest = (64, 128) if on_gpu else (32, 64)
    data = fill("data", study.data, size=_clamp(1 << (side - 1).bit_length(), smallest, largest))
    given = set() if data.split.reshuffle else {item.split for item in own}
    shares = {split: share for split, share in _shares(images).items() if split not in given}
    data = data.model_copy(update={"split": fill("data.split", data.split, **shares)})
    held = sum(_share(getattr(data.split, split), images, classes) for split in shares)
    training = max(1, round(sum(item.split == "train" for item in own) - held))

    least, most = (1500, 30_000) if on_gpu else (300, 2000)
    epochs = _clamp(most * study.train.batch_size // training, 5, 25)
    train = fill("train", study.train, epochs=epochs, min_steps=least)
    sources = {
        name: fill(f"sources.{name}", source, **source.defaults_for(data.size, training, on_gpu))
        for name, source in study.used_sources.items()
    }
    quality = fill("quality", study.quality, samples=_clamp((8000 if on_gpu else 600) // classes, 50, 2000))
    if not on_gpu and "features" not in quality.model_fields_set:
        quality = quality.model_copy(update={"features": fill("quality.features", quality.features, size=96)})

    facts = f"{images:,} images of about {side} px in {classes} classes, and {'a GPU' if on_gpu else 'no GPU'}"
    fitted = {"data": data, "train": train, "sources": study.sources | sources, "quality": quality, "fit": False}
    return study.model_copy(update=fitted), [f"Fitted to {facts}.", *(f"{line}." for line in chosen)]


def _typical_side(inputs: Inputs) -> int:
    sides = []
    for item in inputs.items[:: max(1, len(inputs.items) // LOOKED_AT)]:
        with suppress(InputError):  # all unreadable images are named together, later
            sides.append(min(item.listing.read(item.file).image.size))
    return round(median(sides or [128]))


def _shares(images: int) -> dict[str, float]:
    """Small sets hold out more, or nothing could be told. Large ones hold out what suffices."""
    if images < 500:
        return {"val": 0.2, "test": 0.25}
    return {"val": min(0.15, round(3000 / images, 4)), "test": min(0.2, round(10_000 / images, 4))}


def _share(share: float, images: int, classes: int) -> float:
    return share * (classes if share >= 1 else images)


def _clamp(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))
