"""Fitting one scale on a study's deep training images, and reading all its deep images again with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from raybench.data.inputs import Item
from raybench.data.reading import all_read, read_all
from raybench.data.scale import Fitted, Scale
from raybench.data.scanning import MaskOf, Scanned, rescan
from raybench.data.settings import Data, View
from raybench.engine.progress import Progress
from raybench.errors import InputError

MAX_UNSUITED = 0.1
"""So many of a set's deep images may be nearly black or white on the scale: the slices at a volume's ends often are."""


def fit_scale(items: Sequence[Item], scans: dict[int, Scanned], training: Iterable[int], data: Data) -> Scale:
    """`training` has the indices of the images to fit on. Refuses a set that one scale cannot serve."""
    ranges = {index: each.range for index, each in scans.items() if each.range}
    if data.window != "fitted" or not (learned := [ranges[index] for index in training if index in ranges]):
        return Scale(data.window)
    fitted = Fitted.to(learned)
    unsuited = [index for index, own in ranges.items() if not fitted.suits(own)]
    sizes, counts = (Counter(id(items[index].listing) for index in indices) for indices in (ranges, unsuited))
    for index in unsuited:
        if counts[listing := id(items[index].listing)] > MAX_UNSUITED * sizes[listing]:
            (low, high), whole = ranges[index], f"{fitted.low:g}, {fitted.high:g}"
            raise InputError(
                f"{counts[listing]:,} images seem to be in other units or of another bit depth than the rest: "
                f"'{items[index].name}' has values from {low:g} to {high:g}, and the training images from "
                f"{fitted.low:g} to {fitted.high:g}. To scale each image by itself, set data.window=image; to keep one "
                f"scale for all, set 'data.window=[{whole}]'"
            )
    return Scale(data.window, fitted)


def rescaled(
    items: Sequence[Item],
    scans: dict[int, Scanned],
    scale: Scale,
    data: Data,
    views: Sequence[View],
    mask_of: MaskOf,
    progress: Progress,
) -> dict[int, Scanned]:
    """`scans`, with those of deep images on the fitted scale. Keeping their values instead would not fit in memory."""
    deep = [index for index, each in scans.items() if each.range]

    def read(index: int) -> Scanned:
        return rescan(items[index], scans[index], mask_of, views, data, scale)

    again = all_read(read_all(deep, read, progress, "Scale deep images"))
    return scans | dict(zip(deep, again, strict=True))
