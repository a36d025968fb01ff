"""Reading, cropping, splitting and packing a data set like the COVID-19 Radiography Database."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from rich.console import Console

from benchmarks.measure import Row, command
from raybench.data.inputs import list_inputs
from raybench.data.phantoms import phantom
from raybench.data.prepare import prepare
from raybench.data.scanning import Masks
from raybench.data.settings import Data, DataVariant
from raybench.engine.progress import Progress
from raybench.storage.store import Store

MASKS = 100


def preparation(folder: Path, images: int = 21_000) -> Iterator[Row]:
    """Preparing images of 299 px with RGB masks of 256 px, for the first time and again."""
    with ProcessPoolExecutor() as processes:
        list(processes.map(partial(_write, folder / "images", images), range(MASKS)))
    first, memory = command(sys.executable, "-m", __name__, folder)
    yield Row(f"Preparing {images:,} images", "s", first)
    yield Row("  most memory held", "GB", memory)
    yield Row("  again, from the store", "s", command(sys.executable, "-m", __name__, folder)[0])


def _write(root: Path, images: int, chest: int) -> None:
    """All images of one chest, each under a texture of its own so that none is another's duplicate."""
    rng = np.random.default_rng(chest)
    drawn, folder = phantom(chest % 4, rng), root / f"class {chest % 4}"
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    mask = cv2.resize(drawn.lungs.astype(np.uint8) * 255, (256, 256), interpolation=cv2.INTER_NEAREST)
    cv2.imwrite(str(first := folder / "masks" / f"{chest}.png"), np.dstack([mask] * 3))
    for n in range(chest, images, MASKS):
        textured = (drawn.pixels + rng.normal(0, 30, drawn.pixels.shape)).clip(0, 255).astype(np.uint8)
        cv2.imwrite(str(folder / "images" / f"{n}.png"), cv2.resize(textured, (299, 299)))
        if n != chest:
            os.link(first, first.with_stem(str(n)))


if __name__ == "__main__":
    root, store = Path(sys.argv[1], "images"), Store(f"{sys.argv[1]}/store")
    data, progress = Data(path=str(root), view="crop"), Progress(store, Console(quiet=True))
    prepare(list_inputs(data, root), data, [DataVariant("crop", 1.0)], Masks(), store, progress)
