"""The last checks before any training, and the fitting of the work to the hardware."""

from __future__ import annotations

from collections.abc import Callable

from raybench.data.prepare import Dataset
from raybench.engine.messages import Setup
from raybench.errors import InputError
from raybench.machine import Hardware, environment
from raybench.sources.source import Generator
from raybench.store import Store
from raybench.study.schema import Study

PROCESS = 2**30
"""The bytes that PyTorch needs before any tensor: its libraries on a CPU, a CUDA context on a GPU."""
USABLE = 0.85
MOST_TRIALS_PER_GPU = 8


def preflight(study: Study, dataset: Dataset, store: Store, survey: Callable[[], Hardware]) -> Setup:
    """Make sure that the study can run on the hardware that `survey` finds, and say how many trials fit at once."""
    hardware, train = survey(), dataset.train
    sources = {name: study.sources[name].points[0] for name in study.used_sources}
    generators = {name: source for name, source in sources.items() if isinstance(source, Generator)}
    for name, generator in generators.items():
        if (generator.workers or 1) > hardware.devices:
            raise InputError(f"sources.{name}.workers is {generator.workers}, but there can only be {hardware}")
    added = max(scenario.added(train.counts) for scenario in study.scenarios.values())
    pixels = (sum(train.counts) + added) * train.size**2 * train.channels
    trial = PROCESS + pixels + _try_networks(study, dataset, with_features=bool(generators))
    store.keep_record("environment", environment())
    return Setup(store, hardware, trials_per_node(hardware, trial, study.gpu.share), study.gpu)


def trials_per_node(hardware: Hardware, trial: int, share: bool) -> int:
    """How many trials that each need `trial` bytes run at once on a node."""
    if hardware.gpu_memory is None:
        return max(1, min(hardware.per_node, int(USABLE * hardware.memory / trial)))
    processes = min(hardware.cores, int(USABLE * hardware.memory / (2 * PROCESS)))
    each = min(processes // hardware.per_node, int(USABLE * hardware.gpu_memory / trial), MOST_TRIALS_PER_GPU)
    return hardware.per_node * (max(1, each) if share else 1)


def _try_networks(study: Study, dataset: Dataset, with_features: bool) -> int:
    """Fetch and run every network. Returns the bytes that the largest classifier needs in training."""
    import torch

    from raybench.classify.footprint import footprint
    from raybench.quality import features

    size, classes = dataset.train.size, len(dataset.classes)
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
        needs = [footprint(model.backbone, model.training(study.train), size, classes) for model in study.models]
        if with_features:
            features.check(study.quality.features)
    return max(needs)
