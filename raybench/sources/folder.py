"""Images that were made elsewhere, by a diffusion model for instance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from raybench.config.searchable import Searchable
from raybench.config.settings import Located
from raybench.seeds import derive
from raybench.sources.duplicate import Duplicate
from raybench.storage.pack import Pack
from raybench.storage.store import Store

if TYPE_CHECKING:
    from raybench.hardware.device import Device


class Folder(Searchable):
    unsearchable = None

    kind: Literal["folder"] = "folder"
    path: Located
    """Class folders with the study's names, or any other layout that `data.path` takes."""


@dataclass(frozen=True)
class FolderSource:
    """A folder's images, prepared. It is judged and drawn on as a generator's snapshot is."""

    images: Pack

    def sample(self, labels: np.ndarray, seed: int, store: Store, device: Device) -> np.ndarray:
        """No image is given twice before all of its class have been given once."""
        images = self.images.open(store)
        places = np.empty(len(labels), int)
        for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
            own = np.flatnonzero(images.labels == label)
            places[labels == label] = Duplicate().draw(own, count, derive(seed, label))
        return images.pixels[places]
