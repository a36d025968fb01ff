"""What the generators that `fit` chooses cost, in training and in sampling."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.measure import Row, seconds
from raybench.hardware.device import Device
from raybench.sources.diffusion import Diffusion
from raybench.sources.stylegan import StyleGAN
from raybench.sources.trained import TrainedSource
from raybench.storage.pack import Images

STEPS, SAMPLES = 32, 128


def generators(folder: Path) -> Iterator[Row]:
    """On one thread, as a sweep runs them on two cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for size in (32, 64):
        for kind in (StyleGAN, Diffusion):
            fitted = kind(**kind().defaults_for(size, 500, on_gpu=False))
            yield from measure(fitted, size, Device(torch.device("cpu")))
    torch.set_num_threads(threads)


def measure(source: TrainedSource, size: int, device: Device) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    images = Images(rng.integers(256, size=(SAMPLES, size, size, 1), dtype=np.uint8), np.arange(SAMPLES) % 2)
    trainer = source.trainer(images, 2, device)

    def train() -> None:
        for _ in range(STEPS):
            trainer.step()
        trainer.statistics()  # waits for the device

    sample = partial(source.sample, trainer.snapshot(), images.labels, size, 0, device)
    for name, work, count in (("training", train, STEPS * source.batch_size), ("sampling", sample, SAMPLES)):
        yield Row(f"{source.kind}, {size} px, {name}", "s/kimg", 1000 * min(seconds(work), seconds(work)) / count)
