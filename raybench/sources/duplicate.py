"""Exact copies of real images: the control that shows what mere rebalancing earns."""

from typing import Literal

import numpy as np

from raybench.sources.source import Recipe


class Duplicate(Recipe):
    kind: Literal["duplicate"] = "duplicate"

    def draw(self, real: np.ndarray, count: int, seed: int) -> np.ndarray:
        """No image is copied twice before all have been copied once."""
        return real[np.resize(np.random.default_rng(seed).permutation(len(real)), count)]
