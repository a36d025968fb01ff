"""The random part of a training phase."""

from math import prod
from typing import NamedTuple

import torch
from torch import Tensor

from raybench.sources.generative.optimizer import rank_and_workers
from raybench.sources.stylegan.ada import AUGMENTATION_NOISE
from raybench.sources.stylegan.generator import Generator


class StepInputs(NamedTuple):
    """One row per image of this worker. All but the first two fields are standard normal."""

    real: Tensor
    """Which training image is shown."""
    label_index: Tensor
    """The training image whose class the generated image gets."""
    z: Tensor
    """[batch, 2, latent]: before and after the crossover of style mixing."""
    mixing: Tensor
    """[batch, 2]: whether styles are mixed, and where."""
    noise: Tensor
    direction: Tensor
    """The image along which path length is measured."""
    real_augmentation: Tensor
    fake_augmentation: Tensor


class StepSampler:
    """Refills the same `StepInputs` from a seed, which is all that a CUDA graph and exact resuming need.

    Every worker draws the whole batch and reads its own rows, so the worker count does not change the run.
    """

    def __init__(self, generator: Generator, images: int, batch_size: int, device: torch.device) -> None:
        net, (rank, workers) = generator.net, rank_and_workers()
        image = (net.resolution, net.resolution, net.channels)
        shapes = [(2, net.latent), (2,), (sum(generator.noise_sizes),), image, AUGMENTATION_NOISE, AUGMENTATION_NOISE]
        sizes = [prod(shape) for shape in shapes]
        self.images = images
        self.rng = torch.Generator("cpu" if device.type == "meta" else device)
        self.indices = torch.zeros(batch_size, 2, dtype=torch.int64, device=device)
        self.normals = torch.zeros(batch_size, sum(sizes), device=device)
        columns = self.normals.chunk(workers)[rank].split(sizes, dim=1)
        self.inputs = StepInputs(
            *self.indices.chunk(workers)[rank].unbind(1),
            *(column.unflatten(1, shape) for column, shape in zip(columns, shapes, strict=True)),
        )

    def draw(self, seed: int) -> None:
        self.rng.manual_seed(seed)
        self.indices.random_(self.images, generator=self.rng)
        self.normals.normal_(generator=self.rng)
