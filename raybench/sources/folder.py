"""Images that were made elsewhere, by a diffusion model for instance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from raybench.config.settings import PREPARED, Located
from raybench.sources.duplicate import Duplicate
from raybench.sources.source import Source
from raybench.storage.pack import Images, Pack
from raybench.storage.task import TaskContext


class Folder(Source):
    unsearchable = None
    generated = True
    fitted_here = False

    kind: Literal["folder"] = "folder"
    path: Located
    """Class folders with the study's names, or any other layout that `data.path` takes."""

    def portable(self) -> Self:
        return self.model_copy(update={"path": PREPARED})


@dataclass(frozen=True)
class FolderSource:
    """The `Sampler` of a folder's prepared images."""

    kimg: ClassVar[float] = 0
    images: Pack

    def keyed(self) -> dict[str, Pack]:
        return {"images": self.images}

    def parameters(self) -> dict[str, float]:
        return {}

    def available(self, label: int, count: int) -> int:
        return min(count, self.images.counts[label])

    def sample(self, labels: np.ndarray, seed: int, real: Images, context: TaskContext) -> np.ndarray:
        """No image is given twice before all of its class have been given once."""
        return Duplicate().sample(labels, seed, self.images.open(context.store), context)
