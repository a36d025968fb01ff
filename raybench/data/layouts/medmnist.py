"""MedMNIST's `.npz` files: the arrays `<split>_images` and `<split>_labels`."""

from __future__ import annotations

import math
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
from numpy.lib import format as npy

from raybench.data.images import VOLUMES, Scan, check_size, from_array
from raybench.data.layouts.listing import ONE_LABEL, File, Listing, check_counts, state
from raybench.errors import InputError, first_line, some
from raybench.results.notes import Note
from raybench.storage.store import digest

_LOADING = threading.Lock()

Header = tuple[tuple[int, ...], np.dtype]


@dataclass(frozen=True)
class Arrays(Listing):
    """`root` is the file. Its images are loaded on first use, which a stored study never comes to."""

    loaded: dict[str, np.ndarray | InputError] = field(default_factory=dict, repr=False, compare=False)

    def read(self, file: File) -> Scan:
        split, _, index = file.path.partition("/")
        pixels = self._images(split)[int(index)]
        pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
        size = {"width": pixels.shape[1], "height": pixels.shape[0], "bytes": pixels.nbytes}
        mode = "L" if pixels.ndim == 2 else "RGB"
        with _reading(self.root / file.path):
            return Scan(from_array(pixels), {**size, "format": "NPZ", "mode": mode, "bits": 8 * pixels.itemsize})

    def stamp(self) -> str:
        return digest([state(self.root), [tuple(vars(file).values()) for file in self.files]])

    def _images(self, split: str) -> np.ndarray:
        with _LOADING:
            if split not in self.loaded:
                try:
                    self.loaded[split] = _load(self.root, f"{split}_images")
                except InputError as error:  # kept, or each image would unpack the damaged array again
                    self.loaded[split] = error
        if isinstance(images := self.loaded[split], InputError):
            raise InputError(str(images))
        return images


def list_arrays(path: Path, labelled: bool) -> Arrays:
    """All that is refused for its shape or size is refused from the headers, before anything is unpacked."""
    with _reading(path):
        headers = _headers(path)
        splits = [split for split in ("test", "train", "val") if f"{split}_images" in headers]
        if not splits:
            raise ValueError(
                f"it should hold train_images and train_labels, but has: {some(list(headers)) or 'nothing'}"
            )
        for split in splits:
            _check_images(split, headers[f"{split}_images"])
        counts = {split: headers[f"{split}_images"][0][0] for split in splits}
        check_counts(path, images=sum(counts.values()))
        size = sum(math.prod(shape) * dtype.itemsize for shape, dtype in headers.values())
        if 3 * size > psutil.virtual_memory().total:
            raise ValueError(f"it unpacks to {size / 1e9:,.1f} GB, which is more than a third of the memory")
        files = []
        for split, count in counts.items():
            labels = _labels(path, split, count, headers) if labelled else [""] * count
            digits = max(5, len(str(count - 1)))
            files += [File(f"{split}/{n:0{digits}}", label, split, ()) for n, label in enumerate(labels)]
        if not files:
            raise ValueError("it holds no images")
    return Arrays(path, files, notes=[Note("The file names no classes, so they are known by number")] * labelled)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or first_line(error)}") from None


def _headers(path: Path) -> dict[str, Header]:
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as member:
                read = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
                shape, _, dtype = read(member)
            headers[name.removesuffix(".npy")] = shape, dtype
    return headers


def _load(path: Path, name: str) -> np.ndarray:
    with _reading(path), np.load(path, allow_pickle=False) as arrays:
        return np.asarray(arrays[name])


def _check_images(split: str, header: Header) -> None:
    shape, dtype = header
    if dtype.kind not in "biuf":
        raise ValueError(f"{split}_images must hold numbers; Python objects are never loaded")
    if len(shape) > 4 or (len(shape) == 4 and shape[3] not in (1, 3) and shape[1] not in (1, 3)):
        raise ValueError(f"{split}_images has the shape {shape}: {VOLUMES}")
    if len(shape) < 3 or shape[3:] not in ((), (1,), (3,)) or min(shape[1:]) < 1:
        raise ValueError(
            f"{split}_images has the shape {shape}, and must be [image, height, width], or that by 3 colours"
        )
    check_size(*shape[1:3])


def _labels(path: Path, split: str, count: int, headers: dict[str, Header]) -> list[str]:
    if (name := f"{split}_labels") not in headers:
        raise ValueError(f"it has {split}_images but no {name}")
    shape, dtype = headers[name]
    if math.prod(shape[1:]) > 1:
        raise ValueError(f"{name} has {math.prod(shape[1:])} labels for each image: {ONE_LABEL}")
    if math.prod(shape) != count:
        raise ValueError(f"it has {count:,} {split}_images but {math.prod(shape):,} {name}")
    if dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers; Python objects are never loaded")
    labels = _load(path, name).ravel().tolist()
    if not all(float(label).is_integer() for label in labels):
        raise ValueError(f"{name} must hold whole numbers")
    return [str(int(label)) for label in labels]
