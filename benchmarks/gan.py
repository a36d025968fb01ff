"""How long StyleGAN2-ADA takes per thousand images, beside NVIDIA's implementation."""

from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import torch

from benchmarks.nvidia import nvidia_step
from raybench.hardware.device import Device
from raybench.sources.stylegan import StyleGAN
from raybench.sources.stylegan.training import R1_INTERVAL, StyleGANTrainer
from raybench.storage.pack import Images

CLASSES = 3
P = 0.2
"""The augmentation probability that both start from. Our speed does not depend on it, the baseline's does."""


def measure(
    size: int,
    width: int,
    max_width: int,
    latent: int,
    device: Device,
    threads: int,
    nvidia: Path | None,
    batch_size: int = 32,
    cycles: int = 3,
) -> dict[str, float]:
    """Seconds per kimg, as `ours` and, given a checkout of NVlabs/stylegan3, as `baseline`.

    Each is the median over `cycles` whole cycles of the regularisers. The two take turns, so that a change
    in the machine's load falls on both.
    """
    settings = StyleGAN(width=width, max_width=max_width, latent=latent, batch_size=batch_size).for_size(size)
    rng = np.random.default_rng(0)
    images = Images(rng.integers(256, size=(256, size, size, 1), dtype=np.uint8), rng.integers(CLASSES, size=256))
    training = StyleGANTrainer(settings, images, CLASSES, device)
    training.p.fill_(P)
    steps: dict[str, Callable[[], None]] = {"ours": training.step}
    if nvidia is not None:
        steps["baseline"] = nvidia_step(nvidia, settings, images, CLASSES, device.torch, P)

    warm_up = 4 if device.graphs else 1  # R1 runs once a cycle, and its fourth call records its graph
    threads_before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        rounds = [{name: _cycle(step, device) for name, step in steps.items()} for _ in range(warm_up + cycles)]
    finally:
        torch.set_num_threads(threads_before)
    kimg = R1_INTERVAL * batch_size / 1000
    return {name: median(seconds[name] for seconds in rounds[warm_up:]) / kimg for name in steps}


def _cycle(step: Callable[[], None], device: Device) -> float:
    start = perf_counter()
    for _ in range(R1_INTERVAL):
        step()
    if device.torch.type == "cuda":
        torch.cuda.synchronize(device.torch)
    return perf_counter() - start
