"""Every command and its Python function, on a study in which training is not the cost."""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import yaml

import raybench
from benchmarks.measure import RAYBENCH, Row, command, seconds
from raybench.data.phantoms import phantom

CHESTS = 100
DIFFUSION = {
    "sources.diffusion": {"kind": "diffusion", "kimg": 0.5, "snapshots": 2, "sampling_steps": 4}
    | {"widths": [8, 8], "blocks": 1, "patch": 4},
    "scenarios.diffusion": {"add": {"diffusion": {"grid": [50, 100, 200]}}},
}


def commands(folder: Path, images: int = 21_000) -> Iterator[Row]:
    """The paper has 21,000 images, and its 40 runs predict 1,800 of them."""
    study = write_study(folder, images)
    data, out = folder / "images", folder / "out"
    count, predictions = images // 100, out / "predictions.parquet"

    def timed(name: str, *words: object) -> Row:
        return Row(f"raybench {name}", "s", command(*RAYBENCH, name.split()[0].rstrip(","), *words)[0])

    def called(name: str, *arguments: object, **options: object) -> Row:
        function = getattr(raybench, name)  # imported before the clock starts
        return Row(f"  raybench.{name}()", "s", seconds(lambda: function(*arguments, **options)))

    yield timed("init", data, "--out", folder / "first.yaml")
    yield called("init", data, out=folder / "second.yaml")
    yield timed("audit", data, "--out", folder / "audit")
    yield called("audit", data, out=folder / "audit", quiet=True)
    yield timed("plan, which prepares the images", study, "--out", out, "--local")
    yield timed("sweep, after that", study, "--out", out, "--local")
    yield timed("sweep, finished", study, "--out", out, "--local")
    yield called("sweep", study, out=out, local=True, quiet=True)
    yield timed("plan, finished", study, "--out", out, "--local")
    yield called("plan", study, out=out, local=True, quiet=True)
    yield timed("status", out)
    shutil.rmtree(out / "figures")
    yield timed("report, drawing everything", out)
    yield timed("report, unchanged", out)
    yield called("load", out)
    yield timed("compare", predictions)
    yield called("compare", pd.read_parquet(predictions))
    yield timed("predict, all images", out, data, "--out", folder / "predicted.csv")
    yield called("predict", out, data, quiet=True)
    yield timed("export", out)
    yield called("export", out)
    yield timed(f"generate, {count:,} per class", out, "--count", count, "--to", folder / "first")
    yield called("generate", out, count, folder / "second", quiet=True)
    yield called("read_image", data / "class 0" / "0.png")
    more = [f"--set={key}={value}" for key, value in DIFFUSION.items()]
    yield timed("sweep, adding diffusion and a grid of amounts", study, "--out", out, "--local", *more)
    guided = DIFFUSION | {"sources.diffusion.guidance": 2}
    yield called("sweep", study, out=out, overrides=guided, local=True, quiet=True)
    yield timed(
        f"generate, {count:,} from diffusion", out, "--source=diffusion", "--count", count, "--to", folder / "a"
    )
    yield called("generate", out, count, folder / "b", source="diffusion", quiet=True)
    studies = [out, *(out / "archive").iterdir()]
    yield timed("report, three studies side by side", *studies, "--out", folder / "side by side")
    yield called("side_by_side", studies, folder / "again")


def write_study(folder: Path, images: int) -> Path:
    """Write the images, and return their study's file."""
    with ProcessPoolExecutor() as processes:
        list(processes.map(partial(_write, folder / "images", images), range(CHESTS)))
    (study := folder / "study.yaml").write_text(yaml.safe_dump(_study(images), sort_keys=False))
    return study


def _study(images: int) -> dict[str, object]:
    tiny, few = {"name": "tiny_cnn", "weights": "none"}, {"kind": "stylegan2-ada", "kimg": 0.5, "snapshots": 2}
    return {
        "data": {"path": "images", "size": 32, "split": {"val": 0.03, "test": 0.056}},
        "sources": {
            "copies": {"kind": "duplicate"},
            "classical": {"kind": "classical"},
            "stylegan": few | {"width": 128, "max_width": 8, "latent": 8},
        },
        "scenarios": {"none": {}} | {name: {"add": {name: 100}} for name in ("copies", "classical", "stylegan")},
        "fractions": [min(1, 400 / images)],
        "models": [tiny, tiny | {"label": "slower", "lr": 0.0005}],
        "train": {"epochs": 2, "effort": "per-scenario"},
        "quality": {"features": tiny, "samples": 100},
    }


def _write(root: Path, images: int, chest: int) -> None:
    """All images of one chest, each under a texture of its own so that none is another's duplicate."""
    rng, folder = np.random.default_rng(chest), root / f"class {chest % 4}"
    folder.mkdir(parents=True, exist_ok=True)
    pixels = phantom(chest % 4, rng).pixels
    for n in range(chest, images, CHESTS):
        cv2.imwrite(
            os.fspath(folder / f"{n}.png"), (pixels + rng.normal(0, 30, pixels.shape)).clip(0, 255).astype(np.uint8)
        )
