"""The last checks before any training, which need the networks and the hardware."""

from __future__ import annotations

from raybench.errors import InputError
from raybench.hardware.machine import Hardware
from raybench.sources.source import Generator, Recipe
from raybench.storage.pack import Pack
from raybench.study.schema import Study


def check_experiment(study: Study, train: Pack, hardware: Hardware) -> int:
    """Fetch and run every network and transform. Returns the bytes that the largest classifier needs in training."""
    from raybench.classify.memory import footprint
    from raybench.quality import features

    for name, source in study.used_sources.items():
        if isinstance(source, Generator) and (source.workers or 1) > hardware.devices:
            raise InputError(f"sources.{name}.workers is {source.workers}, but there can only be {hardware}")
    for name, scenario in study.scenarios.items():
        try:
            if scenario.transform:
                scenario.transform.check(train.size, train.channels)
        except InputError as error:
            raise InputError(f"scenarios.{name}.transform: {error}") from None
    needs = []
    for model in study.models:
        trainings = [study.training(model, scenario) for scenario in study.scenarios.values()]
        batch = max(
            max(t.searched["batch_size"].values) if "batch_size" in t.searched else t.batch_size for t in trainings
        )
        for head in {training.head for training in trainings}:
            largest = trainings[0].at({"batch_size": batch, "head": head})
            needs.append(footprint(model.backbone, largest, train.size, len(train.counts)))
    if study.quality.similarity or not all(isinstance(source, Recipe) for source in study.used_sources.values()):
        features.check(study.quality.features)
    added = max(scenario.added(train.counts) for scenario in study.scenarios.values())
    return max(needs) + (sum(train.counts) + added) * train.size**2 * train.channels
