"""Prepared images: one uint8 array per split, stored under a key that hashes its content."""

from __future__ import annotations

from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from raybench.storage.store import Json, Store, make_key


@dataclass(frozen=True)
class Images:
    pixels: np.ndarray
    """uint8 [image, height, width, channel], square, with 1 or 3 channels. May be read-only."""
    labels: np.ndarray
    """int64 [image]: each image's class, as an index into the list of classes."""

    def of(self, label: int) -> np.ndarray:
        return self.pixels[np.flatnonzero(self.labels == label)]


@dataclass(frozen=True)
class Pack:
    """A reference to stored images, small enough to go into keys and to workers."""

    key: str
    counts: tuple[int, ...]
    """Images per class."""
    size: int
    channels: int

    @staticmethod
    def write(store: Store, images: Images, classes: int) -> Pack:
        content = [sha256(array.data).hexdigest() for array in (images.pixels, images.labels)]
        key = make_key("pack", [images.pixels.shape, content])
        if not store.has(key):
            store.write(key, {}, arrays={"pixels": images.pixels, "labels": images.labels})
        counts = np.bincount(images.labels, minlength=classes).tolist()
        return Pack(key, tuple(counts), *images.pixels.shape[2:])

    @staticmethod
    def restored(stored: Json) -> Pack:
        return Pack(stored["key"], tuple(stored["counts"]), stored["size"], stored["channels"])

    def keyed(self) -> Json:
        return {"key": self.key, "counts": self.counts, "size": self.size, "channels": self.channels}

    def open(self, store: Store) -> Images:
        return Images(*(store.array(self.key, name, cached=True) for name in ("pixels", "labels")))
