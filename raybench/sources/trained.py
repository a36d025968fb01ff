"""Sources that are trained first, on Ray Train. The snapshot with the lowest FID then makes the images."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from raybench.config.settings import Replicates
from raybench.errors import InputError, suggest
from raybench.hardware.machine import Hardware
from raybench.sources.source import Source
from raybench.storage.pack import Images

if TYPE_CHECKING:
    from torch import Tensor

    from raybench.hardware.device import Device


class TrainedSource(Source):
    """The settings that all generators have."""

    unsearchable = None
    generated = True
    sampling: ClassVar[tuple[str, ...]] = ()
    """The settings that only sampling reads, so that changing them trains nothing."""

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
    replicates: Replicates = 1
    """Whether `each` seed has a generator of its own. Each fold always has."""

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

    @property
    def passes(self) -> int:
        """How often its network runs for one image. If more than once, samples are stored and shared."""
        return 1

    def for_size(self, size: int) -> Self:
        """With the defaults filled in that depend on the images' size or on each other."""
        return self

    def keyed_settings(self) -> dict[str, Any]:
        """A snapshot is the same however long training goes on after it, and however it is spread out."""
        unrelated = {"kimg", "snapshots", "patience", "classes", "workers", "replicates", *self.sampling}
        return self.model_dump(mode="json", exclude=unrelated)

    @property
    def per_seed(self) -> bool:
        return self.replicates == "each"

    def defaults_for(self, size: int, images: int, on_gpu: bool) -> dict[str, Any]:
        """On a GPU about 130 passes over the images, as in Fedoruk et al. On a CPU, what takes minutes."""
        if on_gpu:
            return {"kimg": min(max(round(0.13 * images), 300), 2000), "patience": 3}
        return {"kimg": min(max(round(0.035 * images), 30), 100), "snapshots": 6}

    def resolved(self, size: int, classes: Sequence[str], asked: Sequence[str]) -> Self:
        learnt = classes if self.classes == "all" else self.classes or asked
        if unknown := [label for label in learnt if label not in classes]:
            raise InputError(f"classes: there is no class '{unknown[0]}'; {suggest(unknown[0], classes)}")
        if lacking := [label for label in asked if label not in learnt]:
            raise InputError(f"classes leaves out '{lacking[0]}', which a scenario asks it for")
        return self.for_size(size).model_copy(update={"classes": tuple(each for each in classes if each in learnt)})

    def check(self, real: Images, hardware: Hardware) -> None:
        if (self.workers or 1) > hardware.devices:
            raise InputError(f"workers is {self.workers}, but there can only be {hardware}")


class Trainer(Protocol):
    """A generator in training. Its weights after each step depend only on its settings and images."""

    steps: int

    def step(self) -> None:
        """Train on one batch."""

    def statistics(self) -> dict[str, float]:
        """Current losses and the like. The only method that waits for the device."""

    def snapshot(self) -> dict[str, Tensor]:
        """The weights that `TrainedSource.sample` needs."""

    def state(self) -> dict[str, Tensor]:
        """Everything needed to continue exactly."""

    def restore(self, state: dict[str, Tensor]) -> None:
        """Continue from `state`. Called before the first step."""
