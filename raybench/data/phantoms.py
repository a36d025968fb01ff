"""Synthetic chest phantoms: the demo's data, drawn from ellipses so that every lesion's position is known."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from raybench.seeds import derive

PATIENTS = {"clear": 330, "consolidation": 170, "effusion": 110, "nodules": 140}
"""Patients per class. Each has one or two images."""
SIZE = 64


@dataclass(frozen=True)
class Phantom:
    pixels: np.ndarray
    """uint8 [SIZE, SIZE]"""
    lungs: np.ndarray
    """bool [SIZE, SIZE]"""
    lesions: np.ndarray
    """bool [SIZE, SIZE]"""


def phantom(label: int, rng: np.random.Generator, visit: int = 0) -> Phantom:
    """A chest of class `label`. `rng` decides the patient, and `visit` the pose, exposure and noise."""
    pose = np.random.default_rng([int(rng.integers(2**32)), visit])
    across, down = np.meshgrid(*[np.linspace(-1, 1, SIZE)] * 2)
    tilt, (left, top) = pose.normal(0, 0.05), pose.normal(0, 0.04, 2)
    x, y = across + tilt * down + left, down - tilt * across + top

    def ellipse(cx: float, cy: float, rx: float, ry: float, blur: float = 0.1) -> np.ndarray:
        return np.asarray(np.clip((1 - np.hypot((x - cx) / rx, (y - cy) / ry)) / blur / 2 + 0.5, 0, 1))

    apart, wide, tall = rng.uniform(0.37, 0.43), rng.uniform(0.25, 0.31), rng.uniform(0.56, 0.68)
    heart = ellipse(0.1, 0.33, rng.uniform(0.22, 0.32), rng.uniform(0.24, 0.3), blur=0.15)
    lungs = np.maximum(ellipse(-apart, 0, wide, tall), ellipse(apart, 0, wide, tall)) * (1 - heart)
    ribs = np.cos(rng.uniform(20, 26) * (y - 0.45 * x**2) + rng.uniform(0, 6.3))
    spine = np.exp(-((x / 0.08) ** 2))
    chest = 0.62 * ellipse(0, 0.15, 0.88, 1.2) + 0.14 * spine + 0.1 * heart + lungs * (0.035 * ribs - 0.42)

    def spot(radius: float, blur: float) -> np.ndarray:
        cx = rng.choice([-1, 1]) * (apart + rng.uniform(-0.1, 0.4) * wide)
        return ellipse(cx, rng.uniform(-0.55, 0.3) * tall, radius, radius, blur)

    lesions = np.zeros_like(x)
    match list(PATIENTS)[label]:
        case "consolidation":  # one large haze
            lesions = spot(rng.uniform(0.2, 0.32), blur=0.5)
        case "effusion":  # fluid that fills the bottom of one lung
            level = rng.uniform(0.15, 0.55) * tall
            lesions = np.clip((y - level) / 0.12, 0, 1) * (x * rng.choice([-1, 1]) > 0)
        case "nodules":  # a few small, sharp spots
            lesions = np.max([spot(rng.uniform(0.05, 0.09), blur=0.3) for _ in range(rng.integers(2, 5))], axis=0)
    lesions = lesions * lungs
    exposed = (chest + rng.uniform(0.1, 0.4) * lesions + 0.08) * pose.uniform(0.8, 1.15)
    pixels = np.clip(exposed + pose.normal(0, 0.015, x.shape), 0, 1) * 255
    return Phantom(pixels.round().astype(np.uint8), lungs > 0.5, lesions > 0.5)


def phantoms_in(parent: Path) -> Path:
    """The folder of the demo's data set inside `parent`, which is written if it is not there."""
    folder, draft = parent / "phantoms", parent / ".phantoms"
    if not folder.exists():
        _write(draft)
        draft.rename(folder)
    return folder


def _write(folder: Path) -> None:
    """As `<class>/images/patient<n>-<visit>.png`, with `masks` beside `images`."""
    patient = 0
    for label, (name, patients) in enumerate(PATIENTS.items()):
        for part in ("images", "masks"):
            (folder / name / part).mkdir(parents=True, exist_ok=True)
        for _ in range(patients):
            patient += 1
            for visit in range(1 + patient % 2):
                chest = phantom(label, np.random.default_rng(derive("phantom", patient)), visit)
                file = f"patient{patient:03}-{visit}.png"
                Image.fromarray(chest.pixels).save(folder / name / "images" / file, compress_level=1)
                Image.fromarray(chest.lungs).save(folder / name / "masks" / file)
