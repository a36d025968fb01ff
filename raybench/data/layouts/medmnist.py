"""MedMNIST's `.npz` files: the arrays `<split>_images` and `<split>_labels`."""

from __future__ import annotations

import math
import os
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from raybench.data.images import VOLUMES, Scan, check_size, from_array
from raybench.data.layouts.columns import labels_from_flags
from raybench.data.layouts.listing import MAX_CLASSES, File, Listing, check_counts, state
from raybench.errors import InputError, first_line, some
from raybench.results.notes import Note
from raybench.storage.store import digest

MAX_LOADED = 2**28
"""A larger array is never unpacked whole. Each reader goes through it once, keeping only the images it is asked for."""
_LOADING = threading.Lock()


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    fortran_order: bool
    start: int
    """Where the numbers begin, in the array's own file."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


Stream = IO[bytes]


@dataclass(frozen=True)
class Arrays(Listing):
    """`root` is the file. Its images are loaded on first use, which a stored study never comes to."""

    loaded: dict[str, np.ndarray | InputError] = field(default_factory=dict, repr=False, compare=False)
    headers: dict[str, Header] = field(default_factory=dict, repr=False, compare=False)
    streams: dict[tuple[int, int], Stream] = field(default_factory=dict, repr=False, compare=False)
    """The array that each process and thread has open."""

    def read(self, file: File) -> Scan:
        split, _, index = file.path.partition("/")
        pixels = self._image(split, int(index))
        pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
        size = {"width": pixels.shape[1], "height": pixels.shape[0], "bytes": pixels.nbytes}
        mode = "L" if pixels.ndim == 2 else "RGB"
        with _reading(self.root / file.path):
            return Scan(from_array(pixels), {**size, "format": "NPZ", "mode": mode, "bits": 8 * pixels.itemsize})

    def stamp(self) -> str:
        return digest([state(self.root), [tuple(vars(file).values()) for file in self.files]])

    def _image(self, split: str, index: int) -> np.ndarray:
        header = self.headers[name := f"{split}_images"]
        if header.nbytes <= MAX_LOADED:
            return np.asarray(self._images(split)[index])
        reader, size = (os.getpid(), threading.get_ident()), header.nbytes // header.shape[0]
        with _reading(self.root):
            if reader not in self.streams or self.streams[reader].name != f"{name}.npy":
                with zipfile.ZipFile(self.root) as archive:  # the file stays open for as long as its member does
                    self.streams[reader] = archive.open(f"{name}.npy")
            self.streams[reader].seek(header.start + index * size)
            return np.frombuffer(self.streams[reader].read(size), header.dtype).reshape(header.shape[1:])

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
        counts = {split: headers[f"{split}_images"].shape[0] for split in splits}
        check_counts(path, images=sum(counts.values()))
        files = []
        for split, count in counts.items():
            labels = _labels(path, split, count, headers) if labelled else [""] * count
            digits = max(5, len(str(count - 1)))
            files += [File(f"{split}/{n:0{digits}}", label, split, ()) for n, label in enumerate(labels)]
        if not files:
            raise ValueError("it holds no images")
    notes = [Note("The file names no classes, so they are known by number", topic="reading")] if labelled else []
    return Arrays(path, files, notes=notes, may_name_patients=False, headers=headers)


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
                shape, fortran_order, dtype = read(member)
                headers[name.removesuffix(".npy")] = Header(shape, dtype, fortran_order, member.tell())
    return headers


def _load(path: Path, name: str) -> np.ndarray:
    with _reading(path), np.load(path, allow_pickle=False) as arrays:
        return np.asarray(arrays[name])


def _check_images(split: str, header: Header) -> None:
    shape, dtype = header.shape, header.dtype
    if dtype.kind not in "biuf":
        raise ValueError(f"{split}_images must hold numbers; Python objects are never loaded")
    if len(shape) > 4 or (len(shape) == 4 and shape[3] not in (1, 3) and shape[1] not in (1, 3)):
        raise ValueError(f"{split}_images has the shape {shape}: {VOLUMES}")
    if len(shape) < 3 or shape[3:] not in ((), (1,), (3,)) or min(shape[1:]) < 1:
        raise ValueError(
            f"{split}_images has the shape {shape}, and must be [image, height, width], or that by 3 colours"
        )
    check_size(*shape[1:3])
    if header.fortran_order and header.nbytes > MAX_LOADED:
        raise ValueError(f"{split}_images is too large to read in Fortran order; save np.ascontiguousarray of it")


def _labels(path: Path, split: str, count: int, headers: dict[str, Header]) -> list[str]:
    if (name := f"{split}_labels") not in headers:
        raise ValueError(f"it has {split}_images but no {name}")
    shape, dtype = headers[name].shape, headers[name].dtype
    if shape[:1] != (count,) or not 1 <= math.prod(shape[1:]) <= MAX_CLASSES:
        raise ValueError(f"it has {count:,} {split}_images but {name} has the shape {shape}")
    if dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers; Python objects are never loaded")
    labels = _load(path, name).reshape(count, math.prod(shape[1:]))
    if not (np.isfinite(labels) & (labels == labels.astype(float).round())).all():
        raise ValueError(f"{name} must hold whole numbers")
    if labels.shape[1] > 1:  # a column of 0 and 1 for each finding
        return labels_from_flags(pd.DataFrame(labels.astype(int)))
    return [str(int(label)) for label in labels[:, 0].tolist()]
