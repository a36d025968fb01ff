"""Whole studies on the CPU, from the command's start to its exit."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

import raybench
from benchmarks.measure import RAYBENCH, Row, command
from benchmarks.planted import BEST, planted_study
from raybench.classify.settings import PLAIN
from raybench.data.phantoms import PATIENTS, phantom
from raybench.nn.backbones import create
from raybench.nn.settings import Backbone

GRID = {"geometry": {"grid": [0, 5, 10]}, "zoom": {"grid": [10, 15, 20]}, "brightness": {"grid": [30, 40, 50]}}


def trials(folder: Path) -> Iterator[Row]:
    """The same trials with the same steps."""
    for model, size, epochs in (("efficientnet_b0", 64, 4), ("inception_v3", 96, 3)):
        study = _study(folder / model, model, size, per_class=200, held_out=25, grid={})
        study |= {"train": {"epochs": epochs}, "seeds": 3}
        yield _race(f"6 trials of {model}, {size} px, {19 * epochs} steps each", study, folder / model)


def search(folder: Path) -> Iterator[Row]:
    """The 27-point grid and the trials after it, with halving against the full grid."""
    study = _study(folder, "efficientnet_b0", 64, per_class=32, held_out=8, grid=GRID) | {"train": {"epochs": 9}}
    yield _race("Grid and 10 trials of efficientnet_b0, 64 px, 18 steps each", study, folder)


def planted(folder: Path) -> Iterator[Row]:
    """The same with a small network, on images whose best setting is known; then rerunning it, and --help."""
    yield _race("Grid and 10 trials of tiny_cnn, 32 px, 300 steps each", planted_study(folder / "images"), folder)
    winner = raybench.load(folder / "out").search.query("selected").iloc[0]
    yield Row(f"The search finds {BEST}", "score", winner.score, passed=winner[list(BEST)].to_dict() == BEST)
    yield Row("Rerunning that finished study", "s", _sweep(folder))
    yield Row("raybench --help", "s", min(command(*RAYBENCH, "--help")[0] for _ in range(5)))


def _study(folder: Path, model: str, size: int, per_class: int, held_out: int, grid: dict[str, Any]) -> dict[str, Any]:
    create(Backbone(name=model), size)  # so that neither side is timed on the download
    for label, name in enumerate(PATIENTS):
        (folder / "images" / name).mkdir(parents=True)
        for n in range(per_class):
            pixels = phantom(label, np.random.default_rng([label, n])).pixels
            Image.fromarray(pixels).save(folder / "images" / name / f"{n}.png")
    return {
        "data": {"path": "images", "size": size, "split": {"val": held_out, "test": held_out}},
        "models": [model],
        "sources": {"classical": {"kind": "classical", **grid}},
        "scenarios": {"none": {}, "classical": {"add": {"classical": "balance 2x"}}},
    }


def _race(work: str, study: dict[str, Any], folder: Path) -> Row:
    plain = {"train": PLAIN | {"optimizer": "adam", "lr": 0.001} | study["train"], "saliency": "none"}  # the baseline's
    (folder / "study.yaml").write_text(yaml.safe_dump(study | plain, sort_keys=False))
    return Row(work, "s", _sweep(folder), command(sys.executable, "-m", "benchmarks.baseline", folder / "out")[0])


def _sweep(folder: Path) -> float:
    return command(*RAYBENCH, "sweep", folder / "study.yaml", "--out", folder / "out", "--local")[0]
