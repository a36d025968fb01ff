"""Finding images that show the same picture, perhaps resized, recompressed or brightened.

All chests share their coarse shapes, so images are compared on finer detail, such as ribs. A shared frame or mask
can outweigh that detail, so a pair must also share the texture inside it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from raybench.data.texture import shared_texture
from raybench.errors import InputError

SIDE = 32
DETAIL = (6, 24)
"""The band of spatial frequencies that is compared, in half cycles per image."""
SAME = 0.96
"""The correlation from which two images count as one picture."""
SAME_TEXTURE = 0.94
PATIENCE = 5
"""A pair is skipped once so many better matches of each image had another texture: a frame can match thousands."""
MISSED = 1 / 2000
"""Only images with the same random hash in some table are compared. That misses this share of pairs at `SAME`."""
FEWEST_BITS = 12
BLOCK = 2048
MAX_PAIRS = 3_000_000


def thumbnail(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BOX))


def duplicate_pairs(thumbnails: np.ndarray) -> np.ndarray:
    """int [pair, 2]: the places of images that are the same picture."""
    seen: dict[bytes, int] = {}
    originals = np.array([seen.setdefault(image.tobytes(), n) for n, image in enumerate(thumbnails)])
    places = np.arange(len(thumbnails))
    distinct = places[originals == places]
    exact = np.stack([originals, places], axis=1)[originals != places]
    return np.unique(np.concatenate([exact, distinct[_near_pairs(thumbnails[distinct])]]), axis=0)


def join(names: list[str], pairs: np.ndarray) -> np.ndarray:
    """Each image's group: the first of the names that equal names and `pairs` connect it to."""
    distinct, nodes = np.unique(names, return_inverse=True)
    links = coo_array((np.ones(len(pairs)), tuple(nodes[pairs].T)), shape=(len(distinct),) * 2)
    _, components = connected_components(links, directed=False)
    _, firsts = np.unique(components, return_index=True)
    return np.asarray(distinct[firsts[components[nodes]]])


def detail(thumbnails: np.ndarray) -> np.ndarray:
    """Unit vectors of cosine coefficients, weighted so that fine detail counts as much as coarse."""
    frequency = np.hypot(*np.indices(thumbnails.shape[1:], dtype=np.float32))
    band = (frequency >= DETAIL[0]) & (frequency < DETAIL[1])
    weighted = dctn(thumbnails.astype(np.float32), axes=(1, 2), norm="ortho")[:, band] * frequency[band] ** 1.5
    return np.ascontiguousarray(weighted / np.linalg.norm(weighted, axis=1, keepdims=True).clip(min=1))


def _near_pairs(thumbnails: np.ndarray) -> np.ndarray:
    details = np.concatenate([detail(thumbnails[n : n + BLOCK]) for n in range(0, len(thumbnails), BLOCK)])
    matches: set[tuple[int, int]] = set()
    for batch in _matches(details):
        matches.update(zip(*batch.tolist(), strict=True))
        if len(matches) > MAX_PAIRS:
            raise InputError("thousands of the images are copies of one picture, or look like it; remove the copies")
    pairs, failures = [], [0] * len(thumbnails)
    for a, b in sorted(matches, key=lambda pair: (-float(details[pair[0]] @ details[pair[1]]), pair)):
        if min(failures[a], failures[b]) >= PATIENCE:
            continue
        if shared_texture(thumbnails[a], thumbnails[b]) < SAME_TEXTURE:
            failures[a] += 1
            failures[b] += 1
        else:
            pairs.append((a, b))
    return np.array(pairs, int).reshape(-1, 2)


def _matches(details: np.ndarray) -> Iterator[np.ndarray]:
    """int [2, pair]: the places of details that correlate by `SAME`, in batches that may repeat a pair."""
    # Hashes lengthen with the set, so that buckets stay small. More tables make up for the pairs that this parts.
    bits = max(FEWEST_BITS, len(details).bit_length() - 4)
    collides = (1 - math.acos(SAME) / math.pi) ** bits
    rng = np.random.default_rng(0)
    for _ in range(math.ceil(math.log(MISSED, 1 - collides))):
        planes = rng.standard_normal((details.shape[1], bits), dtype=np.float32)
        for buckets in _buckets((details @ planes > 0) @ (1 << np.arange(bits))):
            for start in range(0, buckets.shape[1] - 1, BLOCK):
                later = details[buckets[:, start:]]
                bucket, *places = np.nonzero(np.triu(later[:, :BLOCK] @ later.mT >= SAME, 1))
                yield buckets[bucket, start + np.stack(places)]


def _buckets(hashes: np.ndarray) -> Iterator[np.ndarray]:
    """int [bucket, member]: the places of equal hashes, in batches of buckets of one size."""
    order = np.argsort(hashes, kind="stable")
    _, starts, sizes = np.unique(hashes[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        buckets = order[starts[sizes == size, None] + np.arange(size)]
        yield from np.array_split(buckets, min(len(buckets), math.ceil(buckets.size / BLOCK)))
