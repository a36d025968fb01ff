"""Small data sets and studies that tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image

from raybench.data.phantoms import phantom
from raybench.storage.pack import Images, Pack

HERE = Path(__file__).parent
COMMAND = [sys.executable, "-m", "raybench"]
CLASSES = {"clear": 40, "haze": 24, "fluid": 20}

STUDY = r"""
data: {path: images, size: 16, view: crop, split: {val: 6, test: 6}, group: 'patient(\d+)'}
sources:
  copies: {kind: duplicate}
  classical: {kind: classical, geometry: {grid: [0, 10]}, zoom: {grid: [5, 20]}}
  stylegan: {kind: stylegan2-ada, kimg: 0.16, snapshots: 2, batch_size: 8, width: 128, max_width: 8, latent: 8}
scenarios:
  none: {}
  balanced: {add: {copies: balance}}
  classical: {add: {classical: balance}, against: [none, balanced]}
  gan: {add: {stylegan: balance}}
models: [{name: tiny_cnn, weights: none}]
train: {epochs: 3, batch_size: 8}
seeds: 3
quality: {features: {name: tiny_cnn, weights: none}, samples: 16, similarity: 20}
"""
BARE = {"seeds": 1, "saliency": "none", "quality.similarity": 0}
"""Overrides that leave out what a test is not about."""


def write_images(root, classes=CLASSES):
    """Phantoms in class folders, two for each patient."""
    for label, (name, count) in enumerate(classes.items()):
        for part in ("images", "masks"):
            (root / name / part).mkdir(parents=True)
        for n in range(count):
            patient = 100 * label + n // 2
            drawn = phantom(label, np.random.default_rng(patient), n % 2)
            Image.fromarray(drawn.pixels).save(root / name / "images" / f"patient{patient}-{n % 2}.png")
            Image.fromarray(drawn.lungs).save(root / name / "masks" / f"patient{patient}-{n % 2}.png")
    return root


def write_study(folder):
    write_images(folder / "images")
    (folder / "small.yaml").write_text(STUDY)
    return folder / "small.yaml"


def noise_pack(store, counts=(12, 8), size=16, seed=0):
    labels = np.repeat(np.arange(len(counts)), counts)
    pixels = np.random.default_rng(seed).integers(0, 256, (len(labels), size, size, 1), np.uint8)
    return Pack.write(store, Images(pixels, labels), len(counts))


def command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options)


def stored(out):
    """When each entry of a sweep's store was written."""
    return {f"{f.parts[-3]}/{f.parts[-2]}": f.stat().st_mtime_ns for f in out.glob("store/*/*/entry.json")}


def real_data(name):
    path = HERE.parents[1] / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"needs the real images in {path}")
    return path


def untimed(table):
    return table.drop(columns="seconds", errors="ignore")


def write_dicom(file, pixels, patient):
    data = pydicom.Dataset()
    data.SOPClassUID, data.SOPInstanceUID = pydicom.uid.ComputedRadiographyImageStorage, pydicom.uid.generate_uid()
    data.PatientID = patient
    data.set_pixel_data(pixels.astype(np.uint16) * 16, "MONOCHROME2", 12)
    file.parent.mkdir(parents=True)
    data.save_as(file, enforce_file_format=True)
