"""RMSE, SRE and SSIM between all pairs of two sets of images, beside a loop over scikit-image."""

from collections.abc import Iterator
from pathlib import Path
from time import process_time

import cv2
import numpy as np
import torch
from skimage.metrics import mean_squared_error, structural_similarity

from benchmarks.measure import Row
from raybench.data.phantoms import phantom
from raybench.hardware.device import Device
from raybench.quality.similarity import all_pairs, histograms

IMAGES, SIZE = 300, 128
SAMPLE = 2000
"""The loop is timed on so many pairs."""


def reference(x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """One pair's metrics, from scikit-image."""
    rmse = np.sqrt(mean_squared_error(x, y)) / 255
    return {
        "rmse": rmse,
        "sre": 10 * np.log10((x.mean() / 255) ** 2 / rmse**2) if rmse and x.any() else np.nan,
        "ssim": structural_similarity(x, y, data_range=255, channel_axis=2),
    }


def similarity(folder: Path) -> Iterator[Row]:
    """In CPU seconds on one thread, which is all that scikit-image uses."""
    rng, cpu, threads = np.random.default_rng(0), Device(torch.device("cpu")), torch.get_num_threads()
    chests = [cv2.resize(phantom(n % 4, rng).pixels, (SIZE, SIZE)) for n in range(2 * IMAGES)]
    a, b = np.reshape(chests, (2, IMAGES, SIZE, SIZE, 1))
    pairs = rng.integers(IMAGES, size=(SAMPLE, 2))
    torch.set_num_threads(1)
    times = [process_time()]
    theirs = [reference(a[i], b[j]) for i, j in pairs]
    times.append(process_time())
    ours = all_pairs(a, b, cpu)
    times.append(process_time())
    histograms(a, None, cpu)
    loop, between, within = np.diff([*times, process_time()])
    torch.set_num_threads(threads)
    yield Row(f"RMSE, SRE and SSIM, {IMAGES} × {IMAGES} images of {SIZE} px", "s", between, loop * IMAGES**2 / SAMPLE)
    yield Row("  within one set", "s", within, loop * IMAGES * (IMAGES - 1) / 2 / SAMPLE)
    error = np.max([np.abs(ours[metric][*pairs.T] - [pair[metric] for pair in theirs]) for metric in ours])
    yield Row("  greatest difference from scikit-image", "", error, passed=bool(error < 1e-4))
