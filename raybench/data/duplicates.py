"""Finding images that show the same picture, perhaps resized, recompressed or brightened.

All chests share their coarse shapes, so candidates are found by finer detail, such as ribs. A shared frame or mask
can outweigh that detail, so a pair must also share the texture inside it. Smooth images, and those with many
look-alikes, can agree in both by chance: they must share their pixel-level grain as well.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from raybench.data.texture import is_smooth, same_grain, shared_texture
from raybench.errors import InputError

SIDE = 32
SMALLEST = 24
"""Smaller images are enlarged smoothly, since they would all share the edges of repeated pixels."""
BLANK = 2
"""An image whose grey levels span no more than this shows nothing, and is no duplicate of anything."""
DETAIL = (6, 24)
"""The band of spatial frequencies that is compared, in half cycles per image."""
SAME = 0.96
"""The correlation of detail from which two images are candidates."""
SAME_TEXTURE = 0.94
MAX_LOOK_ALIKES = 3
"""The detail of an image with more candidates than this does not identify it."""
MAX_CHAIN = 6
"""In a larger set of duplicates, every image must itself match the set's centre."""
PATIENCE = 5
"""A pair is skipped once so many better candidates of each image have failed: a frame can match thousands."""
MISSED = 1 / 2000
"""Only images with the same random hash in some table are compared. That misses this fraction of pairs at `SAME`."""
FEWEST_BITS = 12
BLOCK = 2048
MAX_PAIRS = 3_000_000
COMMON_PATTERNS = 8


def thumbnail(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BOX))


def fingerprint(image: Image.Image, whole: np.ndarray) -> np.ndarray:
    """What is compared of an image: its thumbnail `whole`, or that of its content if most of it is plain margin."""
    margin = sorted(whole[:: SIDE - 1, :: SIDE - 1].ravel().tolist())[1]  # from the corners
    content = np.abs(whole - np.float32(margin))
    (left, right), (top, bottom) = _extent(content.sum(0).tolist()), _extent(content.sum(1).tolist())
    if (right - left) * (bottom - top) > SIDE**2 / 3 and max(image.size) >= SMALLEST:
        return whole
    across, down = image.width / SIDE, image.height / SIDE
    box = (left * across, top * down, right * across, bottom * down)
    return np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC, box))


def duplicate_pairs(fingerprints: np.ndarray) -> np.ndarray:
    """int [pair, 2]: the indices of images that are the same picture."""
    indices = np.flatnonzero(np.ptp(fingerprints, axis=(1, 2)) > BLANK)
    seen: dict[bytes, int] = {}
    originals = np.array(
        [seen.setdefault(fingerprints[index].tobytes(), index) for index in indices.tolist()], np.int64
    )
    distinct = indices[originals == indices]
    exact = np.stack([originals, indices], axis=1)[originals != indices]
    return np.unique(np.concatenate([exact, distinct[_near_pairs(fingerprints[distinct])]]), axis=0)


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


def _extent(sums: list[float]) -> tuple[int, int]:
    """Where the content starts and stops along one axis. A letter in a corner is too little to count."""
    least = max(sums) / 8
    filled = [index for index, total in enumerate(sums) if total >= least]
    return filled[0], filled[-1] + 1


def _near_pairs(images: np.ndarray) -> np.ndarray:
    if not len(images):
        return np.zeros((0, 2), int)
    details = np.concatenate([detail(images[n : n + BLOCK]) for n in range(0, len(images), BLOCK)])
    candidates = _candidates(details)
    if crowded := len(candidates) > MAX_PAIRS:
        sample = list(islice(candidates, 100))
        if sum(same_grain(images[a], images[b]) for a, b in sample) < len(sample) / 2:  # look-alikes, and no copies
            candidates = _candidates(_without_common_patterns(details))
    if len(candidates) > MAX_PAIRS:
        raise InputError("thousands of the images are copies of one picture; remove the copies")
    look_alikes = np.bincount(np.array(list(candidates), int).ravel())

    def same(a: int, b: int) -> bool:
        common = crowded or max(look_alikes[a], look_alikes[b]) > MAX_LOOK_ALIKES
        if (common or is_smooth(images[a]) or is_smooth(images[b])) and not same_grain(images[a], images[b]):
            return False
        return shared_texture(images[a], images[b]) >= SAME_TEXTURE

    pairs, failures = [], [0] * len(images)
    for a, b in sorted(candidates, key=lambda pair: (-float(details[pair[0]] @ details[pair[1]]), pair)):
        if min(failures[a], failures[b]) >= PATIENCE:
            continue
        if same(a, b):
            pairs.append((a, b))
        else:
            failures[a] += 1
            failures[b] += 1
    return np.array(_without_chains(pairs), int).reshape(-1, 2)


def _without_chains(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """`pairs`, which come best first, less those that would link unlike images into a large set."""
    matches: dict[int, set[int]] = {}
    for pair in pairs:
        for index in pair:
            matches.setdefault(index, set()).update(pair)
    sets = {index: {index} for index in matches}
    for a, b in pairs:
        if sets[a] is sets[b]:
            continue
        merged = sets[a] | sets[b]
        if len(merged) <= MAX_CHAIN or any(merged <= matches[centre] for centre in merged):
            sets.update(dict.fromkeys(merged, merged))
    return [(a, b) for a, b in pairs if sets[a] is sets[b]]


def _without_common_patterns(details: np.ndarray) -> np.ndarray:
    """Unit vectors, less the set's first principal components, which hold the frames that thousands of images share."""
    common = np.linalg.eigh(details.T @ details).eigenvectors[:, -COMMON_PATTERNS:]
    rest = details - details @ common @ common.T
    return np.asarray(rest / np.linalg.norm(rest, axis=1, keepdims=True).clip(min=1e-6))


def _candidates(details: np.ndarray) -> set[tuple[int, int]]:
    """The pairs that correlate by `SAME`. It stops as soon as they are more than `MAX_PAIRS`."""
    pairs: set[tuple[int, int]] = set()
    for batch in _correlated(details):
        pairs.update(zip(*batch[:, : MAX_PAIRS + 1].tolist(), strict=True))
        if len(pairs) > MAX_PAIRS:
            break
    return pairs


def _correlated(details: np.ndarray) -> Iterator[np.ndarray]:
    """int [2, pair]: the indices of details that correlate by `SAME`, in batches that may repeat a pair."""
    # Hashes lengthen with the set, so that buckets stay small. More tables make up for the pairs that this parts.
    bits = max(FEWEST_BITS, len(details).bit_length() - 4)
    collides = (1 - math.acos(SAME) / math.pi) ** bits
    rng = np.random.default_rng(0)
    for _ in range(math.ceil(math.log(MISSED, 1 - collides))):
        planes = rng.standard_normal((details.shape[1], bits), dtype=np.float32)
        for buckets in _buckets((details @ planes > 0) @ (1 << np.arange(bits))):
            for start in range(0, buckets.shape[1] - 1, BLOCK):
                later = details[buckets[:, start:]]
                bucket, *indices = np.nonzero(np.triu(later[:, :BLOCK] @ later.mT >= SAME, 1))
                yield buckets[bucket, start + np.stack(indices)]


def _buckets(hashes: np.ndarray) -> Iterator[np.ndarray]:
    """int [bucket, member]: the indices of equal hashes, in batches of buckets of one size."""
    order = np.argsort(hashes, kind="stable")
    _, starts, sizes = np.unique(hashes[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        buckets = order[starts[sizes == size, None] + np.arange(size)]
        yield from np.array_split(buckets, min(len(buckets), math.ceil(buckets.size / BLOCK)))
