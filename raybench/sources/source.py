"""What a source is: settings from which, once any choices are made, images of a class can be sampled."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from raybench.config import plugins
from raybench.config.searchable import Searchable
from raybench.errors import InputError
from raybench.hardware.machine import Hardware
from raybench.seeds import derive
from raybench.storage.pack import Images
from raybench.storage.task import TaskContext


class Source(Searchable):
    """An entry of a study's `sources`. The study and the stages know a source by these members."""

    version: ClassVar[int] = 1
    """Raise this when a change of code changes its images."""
    generated: ClassVar[bool] = False
    """Whether its images are new ones, which are judged by FID and similarity and searched for copies."""
    fitted_here: ClassVar[bool] = True
    """Whether it sees only the training images that it is given, and so can serve any fold or subset."""

    kind: str = ""
    """Its name in a study. By default, that of its class."""

    def keyed(self) -> dict[str, Any]:
        """The settings that affect its images, and the version of its code unless that is the first."""
        version = plugins.version(type(self)) or self.version
        return self.keyed_settings() | ({} if version == 1 else {"version": version})

    def keyed_settings(self) -> dict[str, Any]:
        """An option that is off is left out, so that adding options leaves stored work valid."""
        return self.model_dump(mode="json", exclude_none=True)

    @property
    def per_seed(self) -> bool:
        """Whether, without folds, it is fitted anew for each seed."""
        return False

    def defaults_for(self, size: int, images: int, on_gpu: bool) -> dict[str, Any]:
        """What `fit` chooses for so many training images with this much detail, where the study leaves it open."""
        return {}

    def resolved(self, size: int, classes: Sequence[str], asked: Sequence[str]) -> Self:
        """With the defaults filled in that depend on the images, or on the classes that scenarios ask it for."""
        return self

    def portable(self) -> Self:
        """Without the paths that were needed only to prepare its images."""
        return self

    def check(self, real: Images, hardware: Hardware) -> None:
        """Before any training, raise if it cannot work on `hardware` with images like these."""


class Sampler(Protocol):
    """A source with all its choices made: a recipe at one setting, a generator's snapshot, or a folder's images."""

    @property
    def kimg(self) -> float:
        """How long its generator has trained, or 0 if it has none."""

    def keyed(self) -> object: ...

    def parameters(self) -> dict[str, Any]:
        """Its choices, for Ray's dashboard and experiment trackers."""

    def available(self, label: int, count: int) -> int:
        """How many different images of a class it has, up to `count`."""

    def sample(self, labels: np.ndarray, seed: int, real: Images, context: TaskContext) -> np.ndarray:
        """One image for each of the sorted `labels`: uint8 [n, size, size, channel]. `real` is the training set."""


class Recipe(Source):
    """A source that makes its images straight from the real ones, and so is its own `Sampler`."""

    @abstractmethod
    def draw(self, real: np.ndarray, count: int, seed: int) -> np.ndarray:
        """`count` images like `real`, which are one class's training images: uint8 [n, size, size, channel]."""

    @property
    def kimg(self) -> float:
        return 0

    def parameters(self) -> dict[str, Any]:
        return {f"{self.kind}.{name}": value for name, value in self if name != "kind"}

    def available(self, label: int, count: int) -> int:
        return count

    def sample(self, labels: np.ndarray, seed: int, real: Images, context: TaskContext) -> np.ndarray:
        wanted = zip(*np.unique(labels, return_counts=True), strict=True)
        return np.concatenate([self.draw(real.of(label), int(count), derive(seed, label)) for label, count in wanted])

    def check(self, real: Images, hardware: Hardware) -> None:
        if plugins.version(type(self)):  # the built-in ones need no trial
            check_images(self.draw(real.pixels.copy(), 3, 0), (3, *real.pixels.shape[1:]))


def check_images(images: object, shape: tuple[int, ...]) -> None:
    found = (images.dtype, images.shape) if isinstance(images, np.ndarray) else ("an object", type(images).__name__)
    if found != (np.uint8, shape):
        raise InputError(f"it should give a uint8 array of shape {shape}, not {found[0]} {found[1]}")
