"""The last checks before any training, which need the networks and the hardware."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from raybench.errors import InputError, first_line, plugin_line
from raybench.hardware.machine import Hardware
from raybench.storage.pack import Images, Pack
from raybench.study.schema import Study


def check_experiment(study: Study, train: Pack, hardware: Hardware) -> int:
    """Try every source, transform and network. Returns the bytes that the largest classifier needs in training."""
    from raybench.classify.memory import footprint
    from raybench.quality import features

    shape = (2 * len(train.counts), train.size, train.size, train.channels)
    noise = Images(np.random.default_rng(0).integers(0, 256, shape, np.uint8), np.arange(shape[0]) // 2)
    for name, source in study.used_sources.items():
        with _trying(f"sources.{name}"):
            source.check(noise, hardware)
    for name, scenario in study.scenarios.items():
        if scenario.transform:
            with _trying(f"scenarios.{name}.transform"):
                scenario.transform.check(train.size, train.channels)
    needs = []
    for model in study.models:
        trainings = [study.training(model, scenario) for scenario in study.scenarios.values()]
        batch = max(
            max(t.searched["batch_size"].values) if "batch_size" in t.searched else t.batch_size for t in trainings
        )
        for head in {training.head for training in trainings}:
            largest = trainings[0].at({"batch_size": batch, "head": head})
            with _trying("models"):
                needs.append(footprint(model.backbone, largest, train.size, len(train.counts)))
    if study.quality.similarity or any(source.generated for source in study.used_sources.values()):
        features.check(study.quality.features)
    added = max(scenario.added(train.counts) for scenario in study.scenarios.values())
    return max(needs) + (sum(train.counts) + added) * train.size**2 * train.channels


@contextmanager
def _trying(key: str) -> Iterator[None]:
    """Refuse the study if its `key` cannot work. An error in a plug-in is shown with its line."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    except Exception as error:
        if not plugin_line(error):
            raise
        raise InputError(f"{key}: {first_line(error)}") from None
