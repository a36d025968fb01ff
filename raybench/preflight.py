"""The last checks before any training, and the fitting of the work to this machine."""

from __future__ import annotations

import psutil

from raybench.data.prepare import Dataset
from raybench.engine.messages import Setup
from raybench.errors import InputError
from raybench.machine import cores
from raybench.sources.source import Generator
from raybench.store import Store
from raybench.study.schema import Study

PROCESS = 2**30
"""The bytes that PyTorch needs before any tensor: its libraries on a CPU, a CUDA context on a GPU."""
USABLE = 0.85
MOST_TRIALS_PER_GPU = 8


def preflight(study: Study, dataset: Dataset, store: Store) -> Setup:
    """Fetch and try every network, then work out how many trials fit at once."""
    import torch

    from raybench.classify.footprint import footprint
    from raybench.quality import features

    train, gpus = dataset.train, torch.cuda.device_count()
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
        network = max(
            footprint(model.backbone, model.training(study.train), train.size, len(train.counts))
            for model in study.models
        )
        sources = {name: study.sources[name].points[0] for name in study.used_sources}
        generators = {name: source for name, source in sources.items() if isinstance(source, Generator)}
        if generators:
            features.check(study.quality.features)
    for name, generator in generators.items():
        if (generator.workers or 1) > (gpus or cores()):
            devices = f"{gpus} GPUs" if gpus else f"{cores()} cores"
            raise InputError(f"sources.{name}.workers is {generator.workers}, but this machine has {devices}")

    added = max(scenario.added(train.counts) for scenario in study.scenarios.values())
    trial = PROCESS + network + (sum(train.counts) + added) * train.size**2 * train.channels
    at_once = min(cores(), int(USABLE * psutil.virtual_memory().available / (2 * PROCESS if gpus else trial)))
    if gpus:
        memory = min(torch.cuda.get_device_properties(n).total_memory for n in range(gpus))
        at_once = min(at_once // gpus, int(USABLE * memory / trial), MOST_TRIALS_PER_GPU if study.gpu.share else 1)
    return Setup(store, cores(), gpus, max(1, at_once), study.gpu)
