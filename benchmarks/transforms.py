"""Transforms that are drawn every epoch: their speed on one core, and how long a fast device waits for them."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torchvision.transforms.v2 import TrivialAugmentWide

from benchmarks.measure import Row
from raybench.augment.augmenter import Augmenter
from raybench.augment.groups import GROUPS, group
from raybench.augment.loader import feed
from raybench.augment.offline import albumentations as A
from raybench.augment.settings import Transform
from raybench.data.phantoms import phantom
from raybench.hardware.device import Device
from raybench.hardware.machine import cores
from raybench.storage.pack import Images

SIZE, BATCH, STEPS = 128, 32, 60
RATE = 2000
"""The images per second of a simulated device, if sleeps ended on time."""
OPERATIONS = 100
"""How often in a step it gives up the GIL, as PyTorch does at each operation."""


def transforms(folder: Path) -> Iterator[Row]:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    grey = np.stack([cv2.resize(phantom(n % 4, rng).pixels, (SIZE, SIZE)) for n in range(BATCH)])[..., None]
    for shade, pixels in {"grey": grey, "colour": grey.repeat(3, axis=3)}.items():
        for name in GROUPS:
            rates = _rate(partial(Augmenter([(name, {})], SIZE), pixels)), _rate(partial(_plain(name), pixels))
            yield Row(f"Transform `{name}`, {SIZE} px, {shade}, per second of CPU time", "images/s", *rates)
    yield from _stalls(grey)


def _rate(batch: Callable[[int], object], batches: int = 12) -> float:
    batch(0)
    start = time.process_time()
    for seed in range(batches):
        batch(seed)
    return batches * BATCH / (time.process_time() - start)


def _plain(name: str) -> Callable[[np.ndarray, int], object]:
    """A `Compose` for each image, or for TrivialAugment torchvision on tensors."""
    if name == "trivial":
        torch.manual_seed(0)
        augment = TrivialAugmentWide()
        return lambda pixels, _: torch.stack([augment(image) for image in torch.tensor(pixels).permute(0, 3, 1, 2)])
    compose = A.Compose([group(name, SIZE)], seed=0)
    return lambda pixels, _: np.stack([compose(image=image)["image"] for image in pixels])


def _stalls(pixels: np.ndarray) -> Iterator[Row]:
    """How much longer the simulated device takes than when its batches lie ready."""
    mixed, parts = Transform.model_validate("mixed"), [Images(pixels, np.zeros(BATCH, np.int64))]
    orders = [(np.arange(BATCH), seed) for seed in range(STEPS + 1)]
    ready, idle = _consume(orders)
    yield Row("A simulated device, when its batches lie ready", "images/s", BATCH / ready)

    def rows(way: str, batches: Iterable[object]) -> Iterator[Row]:
        step, busy = _consume(batches)
        yield Row(f"`mixed` {way}: how much longer a step takes", "%", 100 * (step / ready - 1))
        yield Row(f"`mixed` {way}: CPU time added to the training process", "ms/step", 1000 * (busy - idle))

    for way, processes in {"in step": 0, "from processes": max(1, cores() - 1)}.items():
        with closing(feed(mixed, parts, orders, Device(torch.device("cpu")), processes)) as batches:
            yield from rows(way, batches)
    with ThreadPoolExecutor(1) as thread:
        yield from rows("from a thread", thread.map(partial(Augmenter(mixed.steps, SIZE), pixels), range(STEPS + 1)))


def _consume(batches: Iterable[object]) -> np.ndarray:
    """A step's seconds and CPU seconds. They count from the first batch on, so without the start of processes."""
    starts = []
    for _ in batches:
        starts.append((time.perf_counter(), time.process_time()))
        for _ in range(OPERATIONS):
            time.sleep(BATCH / RATE / OPERATIONS)
    return np.diff(starts, axis=0).mean(0)
