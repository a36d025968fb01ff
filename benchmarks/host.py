"""How much of a paper-sized sweep is not training steps, on a machine that believes it has a GPU and four cores."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pandas as pd
import psutil

import raybench
from benchmarks.measure import Row, command
from raybench.data.phantoms import phantom
from raybench.hardware.machine import Hardware

CLASSES = {"covid": 3616, "opacity": 6012, "normal": 10_192, "viral": 1345}
"""As in the COVID-19 Radiography Database."""
CORES = 4
KIMG, PAPER_KIMG = 100, 876
STUDY = {
    "plugins": [str(Path(__file__).with_name("waiting_gpu.py"))],
    "fit": False,
    "data.split": {"val": 150, "test": 100},
    "sources.stylegan": {"kind": "stylegan2-ada", "kimg": KIMG},
    "scenarios.diffusion": None,
    "train.epochs": 17,
}
"""Changes to the default study. A run sees as many images as the paper's, and the generator fewer, to save time."""


def host(folder: Path) -> Iterator[Row]:
    for label, (name, count) in enumerate(CLASSES.items()):
        (folder / "images" / name).mkdir(parents=True)
        rng = np.random.default_rng(label)
        chest = cv2.resize(phantom(label, rng).pixels, (128, 128))
        for n in range(count):  # each under a texture of its own, so that none is another's duplicate
            texture = cv2.resize(rng.normal(0, 30, (32, 32)), (128, 128))
            cv2.imwrite(
                os.fspath(folder / "images" / name / f"{n}.png"), (chest + texture).clip(0, 255).astype(np.uint8)
            )
    busy = _busy_seconds()
    wall, _ = command(sys.executable, "-m", "benchmarks.host", folder)
    waits = pd.read_csv(folder / "gpu.log", sep=" ", names=["work", "seconds"]).groupby("work").seconds.sum()
    steps = waits["classifier"] + waits["generator"]
    yield Row("The whole command, with preparation and report", "s", wall)
    for work, seconds in waits.items():
        yield Row(f"  waiting for the GPU: {work}", "s", seconds)
    yield Row("  CPU time on this machine, of all its processes", "s", _busy_seconds() - busy)
    yield Row("Everything but training steps", "%", 100 * (1 - steps / wall))
    more = PAPER_KIMG / KIMG - 1
    steps += more * waits["generator"]
    wall += more * raybench.load(folder / "out").snapshots.seconds.max()
    yield Row("  with the paper's generator, projected", "%", 100 * (1 - steps / wall), passed=bool(steps / wall > 0.8))


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    os.environ |= {"RAYBENCH_GPU_LOG": str(folder / "gpu.log"), "CUDA_VISIBLE_DEVICES": "0"}
    with (
        patch("raybench.pipeline.dispatch.this_machine", lambda: Hardware(1, 1, 0, CORES, 2**34)),
        patch("raybench.engine.preflight.trials_per_node", lambda *_: CORES),
    ):
        raybench.sweep("default", data=folder / "images", out=folder / "out", overrides=STUDY, local=True)
