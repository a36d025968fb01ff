"""Reading every image once, for all that later steps need of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256

import numpy as np
import psutil
from PIL import Image

from raybench.data import marks
from raybench.data.duplicates import fingerprint, thumbnail
from raybench.data.images import Scan, cut
from raybench.data.inputs import Inputs, Item
from raybench.data.mask_pixels import binary, looks_like_mask
from raybench.data.reading import all_read, read_all
from raybench.data.scale import Range, Scale
from raybench.data.settings import DETECT, Data, View
from raybench.engine.progress import Progress
from raybench.errors import InputError

MaskOf = Callable[[Item], Image.Image | None]


@dataclass(frozen=True, slots=True)
class Scanned:
    views: dict[View, np.ndarray] | None
    """uint8 [size, size, channel] for each view. None if one needs the mask, and that is empty."""
    thumbnail: np.ndarray
    fingerprint: np.ndarray
    """What is compared to find duplicates."""
    mask: np.ndarray | None
    """bool, as small as the thumbnail."""
    content: bytes
    """A hash of the pixels."""
    properties: dict[str, float | str]
    patient: str | None
    """From a DICOM header. It must not reach a result."""
    marks: float
    """1 or more if the detector sees annotation marks."""
    two_level: bool
    """Whether the image itself looks like a mask."""
    range: Range | None
    """That of a deep image's values, unless the file has a window of its own."""


def own_mask(item: Item) -> Image.Image | None:
    return item.listing.read_mask(item.file) if item.file.masks else None


@dataclass(frozen=True)
class Masks:
    """Where masks come from: by default, the data's own files."""

    of: MaskOf = own_mask
    key: str | None = None
    implausible: Mapping[str, str] = field(default_factory=dict)
    """Why a mask is implausible, by its image's name."""


def scan_inputs(
    inputs: Inputs, data: Data, views: Sequence[View], masks: Masks, progress: Progress
) -> tuple[dict[int, Scanned], list[InputError]]:
    """The scans by index among the items, and the errors of those that the study lets go unread.

    A scale can only be fitted once the split is known, so until then each deep image has its own.
    """
    if 3 * len(inputs.items) * len(views) * data.size**2 * (3 if data.colour else 1) > psutil.virtual_memory().total:
        raise InputError(f"{len(inputs.items):,} images of {data.size} px do not fit in memory; lower data.size")
    wanted = {index: item for index, item in enumerate(inputs.items) if not item.unwanted}
    read = partial(scan, mask_of=masks.of, views=views, data=data)
    outcomes = read_all(list(wanted.values()), read, progress)
    scans = {index: each for index, each in zip(wanted, outcomes, strict=True) if isinstance(each, Scanned)}
    if data.unreadable == "stop" or not scans:
        all_read(outcomes, advice=" (to go on without them, set data.unreadable=exclude)")
    return scans, [each for each in outcomes if isinstance(each, InputError)]


def in_view(image: Image.Image, mask: Image.Image | None, view: View, size: int, pad: bool) -> np.ndarray | None:
    return cut(image, None if view == "full" else mask, size, blank=view == "masked", pad=pad)


def on_scale(read: Scan, name: str, scale: Scale) -> Image.Image:
    """An image from outside the study on its scale, unless that would leave it nearly all black or white."""
    if scale.fitted and read.range and not scale.fitted.suits(read.range):
        raise InputError(
            f"{name}: its values, from {read.range[0]:g} to {read.range[1]:g}, seem to be in other units than those "
            f"of the training images, from {scale.fitted.low:g} to {scale.fitted.high:g}"
        )
    return read.scaled(scale)


def crop_for_marks(image: Image.Image, mask: Image.Image | None) -> np.ndarray | None:
    return cut(image.convert("L"), mask, marks.SIZE, blank=False)


def scan(item: Item, mask_of: MaskOf, views: Sequence[View], data: Data) -> Scanned:
    """What decides the split is measured on the image's own scale, so that no window changes it."""
    read = item.listing.read(item.file)
    mask = _mask(item, mask_of, views)
    shown = read.image if data.window in ("fitted", "image") else read.scaled(Scale(data.window))
    detect = data.marks and data.marks.source == DETECT
    crop = crop_for_marks(read.image, None if data.view == "full" else mask) if detect else None
    whole = thumbnail(read.image)
    return Scanned(
        views=_cuts(shown, mask, views, data),
        thumbnail=whole if shown is read.image else thumbnail(shown),
        fingerprint=fingerprint(read.image, whole),
        mask=None if mask is None else thumbnail(binary(mask)) > 127,
        content=sha256(read.image.tobytes()).digest(),
        properties=read.properties,
        patient=read.patient,
        marks=0 if crop is None else marks.mark_score(crop[..., 0]),
        two_level=looks_like_mask(read.image),
        range=read.range,
    )


def rescan(item: Item, first: Scanned, mask_of: MaskOf, views: Sequence[View], data: Data, scale: Scale) -> Scanned:
    """`first`, with its views and thumbnail on a fitted scale."""
    shown = item.listing.read(item.file).scaled(scale)
    return replace(first, views=_cuts(shown, _mask(item, mask_of, views), views, data), thumbnail=thumbnail(shown))


def _mask(item: Item, mask_of: MaskOf, views: Sequence[View]) -> Image.Image | None:
    try:
        return mask_of(item)
    except InputError:
        if any(view != "full" for view in views):
            raise
        return None  # it would only have served the audit and the saliency scores


def _cuts(
    image: Image.Image, mask: Image.Image | None, views: Sequence[View], data: Data
) -> dict[View, np.ndarray] | None:
    cuts = {view: pixels for view in views if (pixels := in_view(image, mask, view, data.size, data.pad)) is not None}
    return cuts if len(cuts) == len(views) else None


def stacked(images: Sequence[np.ndarray], colour: bool) -> np.ndarray:
    """uint8 [n, size, size, 3 if `colour` else 1], from images that have either."""
    stack = np.empty((len(images), *images[0].shape[:2], 3 if colour else 1), np.uint8)
    for slot, pixels in zip(stack, images, strict=True):
        grey = not colour and pixels.shape[2] == 3
        slot[:] = np.asarray(Image.fromarray(pixels).convert("L"))[..., None] if grey else pixels
    return stack
