"""Finding the real image that a made one is nearest to, and whether it is a copy.

The detail that finds duplicates names a suspect. Outlines dominate that detail wherever an image is masked or framed,
so a suspect must also share the texture inside them, and far better than it does with another real image.
"""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from raybench.data.duplicates import SAME, SIDE, detail
from raybench.data.texture import shared_texture
from raybench.errors import InputError

BLOCK = 2048
COARSE, FINE = 16, 64
"""The sides at which images look alike or not, and at which their texture is compared."""
LEAST = {16: (0.6, 0.96), 28: (0.7, 0.89), 64: (0.8, 0.72)}
"""By side: the least correlations of detail and of texture in a copy. Small images agree more easily by chance."""
CLOSER = 0.3
"""A copy's texture differs from its original's by at most this share of what the original's look-alike does."""
CERTAIN = 0.999
"""From this correlation of texture on, look-alikes are not asked."""
OUTLINE_ALONE = 0.99
"""The least correlation of detail in a copy of an image that has no texture, such as a line drawing."""


def nearest(made: np.ndarray, real: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each made image, the place of its nearest real image, and whether it is a copy of that one.

    Both are uint8 [image, size, size, channel]. A copy may be mirrored, resized, recompressed, brightened, blurred or
    noisy. A blank image copies nothing. Any image that is no copy gets the real one with the nearest coarse pixels.
    """
    if made.shape[1:] != real.shape[1:]:
        raise InputError(f"made images of shape {made.shape[1:]} cannot be compared with real ones of {real.shape[1:]}")
    if not len(real):
        raise InputError("there are no real images to compare the made ones with")
    if not len(made):
        return np.zeros(0, int), np.zeros(0, bool)
    both = np.concatenate([made, made[:, :, ::-1]])
    suspects, scores = _best(_details(both), real, _details)
    ways = scores.reshape(2, -1).argmax(0) * len(made) + np.arange(len(made))
    places, copied = suspects[ways], _confirmed(both[ways], real, suspects[ways], scores[ways])
    # The nearest point y to x is the one with the greatest x·y − y·y/2.
    ours = np.pad(_coarse(made)[~copied], ((0, 0), (0, 1)), constant_values=-0.5)
    places[~copied], _ = _best(ours, real, lambda images: np.column_stack([y := _coarse(images), np.vecdot(y, y)]))
    return places, copied


def _confirmed(made: np.ndarray, real: np.ndarray, suspects: np.ndarray, details: np.ndarray) -> np.ndarray:
    """Which of `made` copy their suspect, given the correlation of their `details`."""
    least_detail, least_texture = (np.interp(real.shape[1], list(LEAST), by) for by in np.transpose([*LEAST.values()]))
    textures = np.zeros(len(made))
    for n in np.flatnonzero(details >= least_detail):
        textures[n] = _shared_texture(made[n], real[suspects[n]])
    copied = np.where(np.isnan(textures), details >= OUTLINE_ALONE, textures >= least_texture)
    if (doubtful := np.flatnonzero(copied & (textures < CERTAIN))).size:
        originals = real[suspects[doubtful]]
        rivals, scores = _best(_details(originals), real, _details, below=SAME)
        for n, original, rival, score in zip(doubtful, originals, rivals, scores, strict=True):
            if np.isfinite(score) and 1 - textures[n] > CLOSER * (1 - _shared_texture(real[rival], original)):
                copied[n] = False
    return copied


def _best(
    ours: np.ndarray, real: np.ndarray, describe: Callable[[np.ndarray], np.ndarray], below: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `ours`, the real image whose description has the greatest product with it, and that product."""
    places, best = np.zeros(len(ours), int), np.full(len(ours), -np.inf)
    for first in range(0, len(real), BLOCK):
        theirs = describe(real[first : first + BLOCK])
        for start in range(0, len(ours), BLOCK):
            products = ours[rows := slice(start, start + BLOCK)] @ theirs.T
            if below is not None:
                products[products >= below] = -np.inf
            winners = products.argmax(1)
            scores = products[np.arange(len(winners)), winners]
            places[rows] = np.where(scores > best[rows], first + winners, places[rows])
            best[rows] = np.maximum(scores, best[rows])
    return places, best


def _details(images: np.ndarray) -> np.ndarray:
    return detail(np.stack([_grey(image, SIDE) for image in images]))


def _coarse(images: np.ndarray) -> np.ndarray:
    return np.array([_shrunk(image, COARSE).ravel() for image in images], np.float32) - 128


def _shrunk(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image, (min(side, len(image)),) * 2, interpolation=cv2.INTER_AREA)


def _grey(image: np.ndarray, side: int) -> np.ndarray:
    shrunk = _shrunk(image, side)
    return shrunk if shrunk.ndim == 2 else cv2.cvtColor(shrunk, cv2.COLOR_RGB2GRAY)


def _shared_texture(copy: np.ndarray, original: np.ndarray) -> float:
    return shared_texture(_grey(copy, FINE), _grey(original, FINE))
