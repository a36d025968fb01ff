"""Finding the real image that a generated one is nearest to, and whether it is a copy.

The candidate original is the real image whose mid-frequency DCT coefficients (its detail) correlate best. Outlines
dominate those wherever an image is masked or framed, so a copy must also match the candidate's fine texture, and
far better than the candidate's own nearest real neighbour does.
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
"""The sides, in pixels, at which nearest neighbours are found and at which texture is compared."""
MIN_CORRELATIONS = {16: (0.6, 0.96), 28: (0.7, 0.89), 64: (0.8, 0.72)}
"""By side: the least correlations of detail and of texture in a copy. Small images agree more easily by chance."""
CLOSER = 0.3
"""A copy's texture differs from its original's by at most this fraction of what the original's neighbour does."""
CERTAIN = 0.999
"""From this correlation of texture on, it is a copy whatever the neighbour's is."""
OUTLINE_ALONE = 0.99
"""The least correlation of detail in a copy of an image that has no texture, such as a line drawing."""


def nearest(generated: np.ndarray, real: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each generated image, the index of its nearest real image, and whether it is a copy of that one.

    Both are uint8 [image, size, size, channel]. A copy may be mirrored, resized, recompressed, brightened, blurred or
    noisy. A blank image copies nothing. Any image that is no copy gets the real one with the nearest coarse pixels.
    """
    if generated.shape[1:] != real.shape[1:]:
        raise InputError(f"images of shape {generated.shape[1:]} cannot be compared with real ones of {real.shape[1:]}")
    if not len(real):
        raise InputError("there are no real images to compare the generated ones with")
    if not len(generated):
        return np.zeros(0, int), np.zeros(0, bool)
    both = np.concatenate([generated, generated[:, :, ::-1]])
    candidates, scores = _best(_details(both), real, _details)
    oriented = scores.reshape(2, -1).argmax(0) * len(generated) + np.arange(len(generated))
    indices, copied = candidates[oriented], _confirmed(both[oriented], real, candidates[oriented], scores[oriented])
    # The nearest point y to x is the one with the greatest x·y − y·y/2.
    queries = np.pad(_coarse(generated)[~copied], ((0, 0), (0, 1)), constant_values=-0.5)
    indices[~copied], _ = _best(queries, real, lambda images: np.column_stack([y := _coarse(images), np.vecdot(y, y)]))
    return indices, copied


def _confirmed(generated: np.ndarray, real: np.ndarray, candidates: np.ndarray, details: np.ndarray) -> np.ndarray:
    """Which of `generated` copy their candidate, given the correlation of their `details`."""
    min_detail, min_texture = (
        np.interp(real.shape[1], list(MIN_CORRELATIONS), by) for by in np.transpose([*MIN_CORRELATIONS.values()])
    )
    textures = np.zeros(len(generated))
    for n in np.flatnonzero(details >= min_detail):
        textures[n] = _shared_texture(generated[n], real[candidates[n]])
    copied = np.where(np.isnan(textures), details >= OUTLINE_ALONE, textures >= min_texture)
    if (doubtful := np.flatnonzero(copied & (textures < CERTAIN))).size:
        originals = real[candidates[doubtful]]
        neighbours, scores = _best(_details(originals), real, _details, below=SAME)
        for n, original, neighbour, score in zip(doubtful, originals, neighbours, scores, strict=True):
            if np.isfinite(score) and 1 - textures[n] > CLOSER * (1 - _shared_texture(real[neighbour], original)):
                copied[n] = False
    return copied


def _best(
    queries: np.ndarray, real: np.ndarray, describe: Callable[[np.ndarray], np.ndarray], below: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `queries`, the real image whose descriptor has the greatest dot product with it, and that product."""
    indices, best = np.zeros(len(queries), int), np.full(len(queries), -np.inf)
    for first in range(0, len(real), BLOCK):
        descriptors = describe(real[first : first + BLOCK])
        for start in range(0, len(queries), BLOCK):
            products = queries[rows := slice(start, start + BLOCK)] @ descriptors.T
            if below is not None:
                products[products >= below] = -np.inf
            winners = products.argmax(1)
            scores = products[np.arange(len(winners)), winners]
            indices[rows] = np.where(scores > best[rows], first + winners, indices[rows])
            best[rows] = np.maximum(scores, best[rows])
    return indices, best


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
