"""What a source is: settings that can turn a class, a count and a seed into images."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from raybench.config.searchable import Searchable

if TYPE_CHECKING:
    from torch import Tensor

    from raybench.hardware.device import Device
    from raybench.storage.pack import Images


class Recipe(Searchable):
    """A source that makes its images straight from the real ones."""

    def keyed(self) -> dict[str, Any]:
        """An option that is off is left out, so that adding options leaves stored work valid."""
        return self.model_dump(mode="json", exclude_none=True)

    @abstractmethod
    def draw(self, real: np.ndarray, count: int, seed: int) -> np.ndarray:
        """`count` images like `real`, which are one class's training images: uint8 [n, size, size, channel]."""


class Generator(Searchable):
    """A source that is trained first, on Ray Train. Its snapshot with the lowest FID makes the images."""

    unsearchable = None

    kimg: PositiveFloat = 876
    """Thousands of real images shown in training."""
    batch_size: PositiveInt = 32
    """Images per step, over all workers together."""
    snapshots: int = Field(10, ge=1, le=1000)
    """How many evenly spaced snapshots compete."""
    patience: PositiveInt | None = None
    """Stop after so many snapshots without a lower FID."""
    classes: Literal["all"] | tuple[str, ...] | None = None
    """The classes it learns. By default, those that scenarios ask it for."""
    workers: PositiveInt | None = None
    """Data-parallel processes. By default one per GPU, or one on a CPU."""
    seed: NonNegativeInt = 0

    def keyed(self) -> dict[str, Any]:
        """A snapshot is the same however long training goes on after it, and however it is spread out."""
        return self.model_dump(mode="json", exclude={"kimg", "snapshots", "patience", "classes", "workers"})

    @abstractmethod
    def fitted(self, size: int) -> Self:
        """These settings with the defaults filled in that depend on the images' size or on each other."""

    @abstractmethod
    def trainer(self, images: Images, classes: int, device: Device) -> Trainer:
        """A new training on `images`, whose labels are 0 to `classes` − 1.

        It shares each batch with the other processes if `torch.distributed` is initialised.
        """

    @abstractmethod
    def sample(
        self, weights: dict[str, Tensor], labels: np.ndarray, size: int, seed: int, device: Device
    ) -> np.ndarray:
        """One image per label from a snapshot's `weights`: uint8 [n, size, size, channel]."""


class Trainer(Protocol):
    """A generator in training. Its course depends only on its settings and images."""

    steps: int

    def step(self) -> None:
        """Train on one batch."""

    def facts(self) -> dict[str, float]:
        """Current losses and the like. The only method that waits for the device."""

    def snapshot(self) -> dict[str, Tensor]:
        """The weights that `Generator.sample` needs."""

    def state(self) -> dict[str, Tensor]:
        """Everything needed to continue exactly."""

    def restore(self, state: dict[str, Tensor]) -> None:
        """Continue from `state`. Called before the first step."""
