"""`raybench.Generator`: a generative model that is defined by its network, its loss and how it samples."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from raybench.hardware.machine import Hardware
from raybench.sources.generative.groups import check_groups
from raybench.sources.source import check_images
from raybench.sources.trained import TrainedSource, Trainer
from raybench.storage.pack import Images

if TYPE_CHECKING:
    from torch import Tensor, nn

    from raybench.hardware.device import Device


class Generator(TrainedSource):
    """Subclasses define three methods, and their fields become settings.

    raybench adds Adam, a moving average of the weights, data parallelism, checkpoints and snapshots. Images are
    float [n, channel, size, size] in [−1, 1], and labels are int64 [n]. PyTorch's random state is seeded beforehand.
    """

    lr: PositiveFloat = 0.001

    @abstractmethod
    def network(self, size: int, channels: int, classes: int) -> nn.Module:
        """A new, untrained network."""

    @abstractmethod
    def loss(self, network: Any, images: Tensor, labels: Tensor) -> Tensor:
        """The mean loss on a batch of real images."""

    @abstractmethod
    def generate(self, network: Any, labels: Tensor) -> Tensor:
        """A new image for each label. They are resized if they are not of the study's size."""

    @model_validator(mode="after")
    def _divisible(self) -> Self:
        check_groups(self.batch_size, 1, self.workers or 1)
        return self

    def trainer(self, images: Images, classes: int, device: Device) -> Trainer:
        from raybench.sources.generative.training import GeneratorTrainer

        return GeneratorTrainer(self, images, classes, device)

    def sample(
        self, weights: dict[str, Tensor], labels: np.ndarray, size: int, seed: int, device: Device
    ) -> np.ndarray:
        from raybench.sources.generative.training import sample

        return sample(self, weights, labels, size, seed, device)

    def check(self, real: Images, hardware: Hardware) -> None:
        """Take one small step, and sample from the outcome."""
        import torch

        from raybench.hardware.device import Device

        super().check(real, hardware)
        cpu, shape = Device(torch.device("cpu")), real.pixels.shape
        small = self.model_copy(update={"batch_size": 2})
        trainer = small.trainer(real, int(real.labels.max()) + 1, cpu)
        trainer.step()
        check_images(small.sample(trainer.snapshot(), real.labels[:2], shape[1], 0, cpu), (2, *shape[1:]))
