"""Images on which one of 27 classical settings is the best by construction.

A square's class is its size and its brightness, so zooming or brightening it gives it a wrong label. It is centred
in training and displaced in validation, which a strided network follows only if it is taught to.
"""

from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

BEST = {"geometry": 20, "zoom": 0, "brightness": 0}
SIZE = 32


def planted_study(root: Path) -> dict[str, object]:
    """Write the images, and return their study."""
    rng = np.random.default_rng(0)
    for (split, count), side, level in product({"train": 8, "val": 40, "test": 10}.items(), (8, 11), (120, 150)):
        (folder := root / split / f"{side} px at {level}").mkdir(parents=True)
        for n in range(count):
            top, left = (SIZE - side) // 2 + (0 if split == "train" else rng.integers(-6, 7, 2)) * np.ones(2, int)
            pixels = rng.normal(0, 20, (SIZE, SIZE))
            pixels[top : top + side, left : left + side] += level
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{n}.png")
    grid = {"geometry": [0, 3, 20], "zoom": [50, 0, 100], "brightness": [80, 0, 40]}
    return {
        "data": {"path": str(root), "size": SIZE},
        "sources": {"classical": {"kind": "classical"} | {name: {"grid": values} for name, values in grid.items()}},
        "scenarios": {"none": {}, "classical": {"add": {"classical": "20x"}}},
        "models": [{"name": "tiny_cnn", "weights": "none"}],
        "train": {"min_steps": 300, "lr": 0.005},
    }
