"""Shortcut probes: how well the class can be told from what should say nothing about it.

Each probe is a kernel ridge classifier, cross-validated so that no group is both learned from and scored.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, ndimage
from scipy.spatial.distance import cdist

from raybench.data.scanning import Scanned
from raybench.results.tables import CROSS_VALIDATION, table

FOLDS = 5
MAX_IMAGES = 2000
BORDER = 2
"""The frame's width, in a thumbnail's pixels."""
MARGIN = 2
"""So many pixels around a mask count as inside it: masks are inexact, and a thumbnail's pixel straddles the edge."""
RARELY = 0.1
"""A position is outside the masks if they cover it in no more than this fraction of any class."""
RIDGE = 0.3
Z = 1.96


def shortcut_table(samples: pd.DataFrame, scans: dict[int, Scanned]) -> pd.DataFrame:
    """The probes' scores on the training and validation images."""
    seen = samples[samples.split.isin(["train", "val", CROSS_VALIDATION])]
    chosen = [scans[index] for index in seen.index]
    masks = [scan.mask for scan in chosen if scan.mask is not None]
    probes = probe_shortcuts(
        pd.DataFrame([scan.properties for scan in chosen]),
        np.stack([scan.thumbnail for scan in chosen]),
        np.stack(masks) if len(masks) == len(chosen) else None,
        pd.factorize(seen.label, sort=True)[0],
        seen.group.to_numpy(str),
    )
    return table("shortcuts", probes)


def probe_shortcuts(
    properties: pd.DataFrame, thumbnails: np.ndarray, masks: np.ndarray | None, labels: np.ndarray, groups: np.ndarray
) -> list[dict[str, Any]]:
    """Rows of the `shortcuts` table. A shortcut shows as a `ci_low` above `chance`.

    `thumbnails` (uint8) and `masks` (bool) are [image, side, side]. Classes with fewer than `FOLDS` groups take no
    part, and there are no rows unless two classes remain.
    """
    rng = np.random.default_rng(0)
    images = _sample(pd.DataFrame({"label": np.asarray(labels), "group": np.asarray(groups)}), rng)
    if images.label.nunique() < 2:
        return []
    rows = images.index.to_numpy()
    labels, groups = pd.factorize(images.label)[0], pd.factorize(images.group)[0]
    frame = np.ones(thumbnails.shape[1:], bool)
    frame[BORDER:-BORDER, BORDER:-BORDER] = False
    distances = {
        "file properties": _property_distances(properties.iloc[rows]),
        "border": _pixel_distances(thumbnails[rows][:, frame]),
    }
    if masks is not None and (outside := _outside(thumbnails[rows], masks[rows], labels, rng)).size:
        distances["outside the mask"] = _pixel_distances(outside)
    return [
        {"probe": probe, "images": len(rows)} | _score(_predict(between, labels, groups) == labels, labels, groups)
        for probe, between in distances.items()
    ]


def _sample(images: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Up to `MAX_IMAGES`, spread evenly over the classes and then over their groups, and ordered by class."""
    images = images[images.groupby("label").group.transform("nunique") >= FOLDS].sample(frac=1, random_state=rng)
    for within in (["label", "group"], ["label"]):
        images = images.iloc[np.argsort(images.groupby(within).cumcount().to_numpy(), kind="stable")]
    return images[:MAX_IMAGES].sort_values("label", kind="stable")


def _property_distances(properties: pd.DataFrame) -> np.ndarray:
    """Numbers count by their rank, so that 299 against 300 px is as plain as 299 against 3,000."""
    ranks = properties.select_dtypes("number").rank(pct=True, na_option="top").to_numpy(float)
    distances = cdist(ranks, ranks, "cityblock")
    for _, column in properties.select_dtypes(exclude="number").items():
        codes = pd.factorize(column)[0]
        distances += 0.5 * (codes[:, None] != codes)
    return np.asarray(distances, np.float32)


def _pixel_distances(pixels: np.ndarray) -> np.ndarray:
    scaled = ((pixels - pixels.mean(0)) / pixels.std(0).clip(min=1)).astype(np.float32)
    squares = np.sum(scaled**2, axis=1)
    return np.asarray(np.sqrt((squares[:, None] + squares - 2 * scaled @ scaled.T).clip(min=0)))


def _outside(thumbnails: np.ndarray, masks: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[image, position]: the pixels at the positions that lie outside nearly all masks.

    Blanking each image's own mask would draw its outline, which disease changes. So all images give the same positions,
    and the few pixels there that a mask covers are replaced by those of other images.
    """
    covered = ndimage.maximum_filter(masks, (1, 2 * MARGIN + 1, 2 * MARGIN + 1))
    positions = np.max([covered[labels == label].mean(0) for label in np.unique(labels)], axis=0) <= RARELY
    pixels = thumbnails[:, positions]
    for column, hidden in zip(pixels.T, covered[:, positions].T, strict=True):
        column[hidden] = rng.choice(column[~hidden], hidden.sum())
    return pixels


def _predict(distances: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each image's class, according to the other folds. Groups are numbered class by class, so folds are stratified."""
    kernel = np.exp(-distances / (distances.mean() or 1))
    classes = labels.max() + 1
    targets = np.eye(classes, dtype=np.float32)[labels] - np.float32(1 / classes)
    predicted = np.empty_like(labels)
    for fold in range(FOLDS):
        held = groups % FOLDS == fold
        known, system = labels[~held], kernel[~held][:, ~held]
        # A ridge in proportion to a class's size gives every class the same weight.
        system[np.diag_indices_from(system)] += RIDGE * np.bincount(known)[known] * classes / len(known)
        weights = linalg.cho_solve(linalg.cho_factor(system.T, overwrite_a=True), targets[~held])
        predicted[held] = (kernel[held][:, ~held] @ weights).argmax(1)
    return predicted


def _score(right: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """Balanced accuracy with Wilson's 95 % interval, in which a group is one observation."""
    counts = np.bincount(labels)
    score = float(np.mean(np.bincount(labels, right) / counts))
    weights = np.bincount(groups, 1 / counts[labels]) / len(counts)
    # Two groups that look alike each decide the other's prediction, which can double the variance.
    spread = Z**2 * 2 * float(np.sum(weights**2))
    centre, half = score + spread / 2, (spread * score * (1 - score) + spread**2 / 4) ** 0.5
    low, high = (centre - half) / (1 + spread), (centre + half) / (1 + spread)
    return {
        "score": score,
        "ci_low": max(0, min(low, score)),
        "ci_high": min(1, max(high, score)),
        "chance": 1 / len(counts),
    }
