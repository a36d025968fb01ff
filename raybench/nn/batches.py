"""The order in which training images are shown."""

import math

import numpy as np

from raybench.seeds import derive


def batches(seed: int, images: int, size: int, steps: int, epoch: int) -> np.ndarray:
    """int [step, size]: one epoch's share of an endless series of shuffles, so that every batch is full."""
    start, stop = epoch * steps * size, (epoch + 1) * steps * size
    passes = range(start // images, math.ceil(stop / images))
    order = np.concatenate([np.random.default_rng(derive(seed, "order", n)).permutation(images) for n in passes])
    return order[start % images :][: steps * size].reshape(steps, size)
