"""Reading every image once, for all that later steps need of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from typing import TypeVar

import numpy as np
from PIL import Image

from raybench.data import marks
from raybench.data.duplicates import thumbnail
from raybench.data.images import binary, cut
from raybench.data.inputs import Item
from raybench.data.settings import DETECT, Data, View
from raybench.errors import InputError, some
from raybench.machine import cores
from raybench.progress import Progress

A = TypeVar("A")
B = TypeVar("B")

CHUNK = 64
MaskOf = Callable[[Item], Image.Image | None]


@dataclass(frozen=True, slots=True)
class Scanned:
    views: dict[View, np.ndarray] | None
    """uint8 [size, size, channel] for each view. None if one needs the mask, and that is empty."""
    thumbnail: np.ndarray
    mask: np.ndarray | None
    """bool, as small as the thumbnail."""
    content: bytes
    """A hash of the pixels."""
    properties: dict[str, float | str]
    patient: str | None
    """From a DICOM header. It must not reach a result."""
    marks: float
    """1 or more if the detector sees annotation marks."""


def own_mask(item: Item) -> Image.Image | None:
    return item.listing.read_mask(item.file) if item.file.masks else None


def in_view(image: Image.Image, mask: Image.Image | None, view: View, size: int) -> np.ndarray | None:
    return cut(image, None if view == "full" else mask, size, blank=view == "masked")


def crop_for_marks(image: Image.Image, mask: Image.Image | None) -> np.ndarray | None:
    return cut(image.convert("L"), mask, marks.SIZE, blank=False)


def scan(item: Item, mask_of: MaskOf, views: Sequence[View], data: Data) -> Scanned:
    read, mask = item.listing.read(item.file), mask_of(item)
    cuts = {view: pixels for view in views if (pixels := in_view(read.image, mask, view, data.size)) is not None}
    detect = data.marks and data.marks.source == DETECT
    crop = crop_for_marks(read.image, None if data.view == "full" else mask) if detect else None
    return Scanned(
        views=cuts if len(cuts) == len(views) else None,
        thumbnail=thumbnail(read.image),
        mask=None if mask is None else thumbnail(binary(mask)) > 127,
        content=sha256(read.image.tobytes()).digest(),
        properties=read.properties,
        patient=read.patient,
        marks=0 if crop is None else marks.mark_score(crop[..., 0]),
    )


def read_all(
    items: Sequence[A], read: Callable[[A], B], progress: Progress, stage: str = "Read images"
) -> list[B | InputError]:
    """What `read` makes of each item, or why it could not."""

    def attempt(item: A) -> B | InputError:
        try:
            return read(item)
        except InputError as error:
            return error

    outcomes: list[B | InputError] = []
    advance, starts = progress.counter(stage, len(items)), range(0, len(items), CHUNK)
    with ThreadPoolExecutor(cores()) as threads:  # Pillow decodes and resizes without the interpreter's lock
        for chunk in threads.map(lambda start: [attempt(item) for item in items[start : start + CHUNK]], starts):
            outcomes += chunk
            advance(len(chunk))
    return outcomes


def all_read(outcomes: Sequence[B | InputError], advice: str = "") -> list[B]:
    """The outcomes, unless some are errors, which are then raised as one."""
    if errors := [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]:
        raise InputError(f"{len(errors):,} of the files cannot be read{advice}:\n  " + some(errors, 1000, "\n  "))
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)]


def stacked(images: Sequence[np.ndarray], colour: bool) -> np.ndarray:
    """uint8 [n, size, size, 3 if `colour` else 1], from images that have either."""
    stack = np.empty((len(images), *images[0].shape[:2], 3 if colour else 1), np.uint8)
    for place, pixels in zip(stack, images, strict=True):
        grey = not colour and pixels.shape[2] == 3
        place[:] = np.asarray(Image.fromarray(pixels).convert("L"))[..., None] if grey else pixels
    return stack
