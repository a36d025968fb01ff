"""Predictions of imaginary classifiers whose true skill is known."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax


def probabilities(
    rng: np.random.Generator, labels: np.ndarray, groups: np.ndarray, skills: Sequence[float], seeds: int
) -> np.ndarray:
    """[scenarios, seeds, images, classes], with each kind of chance that a real study has."""
    classes = labels.max() + 1
    truth = np.eye(classes)[labels]
    shared = rng.normal(0, 0.7, truth.shape)
    # Each scenario suits some patients better than others, whatever its seed.
    of_scenario = rng.normal(0, 0.5, (len(skills), 1, groups.max() + 1, classes))[:, :, groups]
    skill = np.reshape(skills, (-1, 1, 1, 1)) + rng.normal(0, 0.1, (len(skills), seeds, 1, 1))
    of_run = rng.normal(0, 0.5, (len(skills), seeds, *truth.shape))
    return softmax(skill * truth + shared + of_scenario + of_run, axis=-1)


def predictions(
    skills: Mapping[str, float],
    *,
    models: Sequence[str] = ("net",),
    classes: Sequence[str] = ("covid", "normal", "viral"),
    splits: Sequence[str] = ("val", "test"),
    seeds: int = 5,
    images: int = 120,
    folds: int | None = None,
) -> pd.DataFrame:
    """A table with every column, and two images per patient. Folds divide the test patients among them."""
    if folds:
        options = {"models": models, "classes": classes, "splits": splits, "images": images}
        table = predictions(skills, seeds=folds * seeds, **options)
        table = table.assign(fold=table.seed // seeds, seed=table.seed % seeds)
        own = table.group.str.rpartition("-")[2].astype(int) // len(classes) % folds == table.fold
        return table[own | (table.split != "test")].reset_index(drop=True)
    rng = np.random.default_rng(0)
    groups = np.arange(images) // 2
    labels = groups % len(classes)
    names = np.array(classes)
    runs = []
    for split in splits:
        held_out = {
            "split": split,
            "sample_id": [f"{split}-{index}" for index in range(images)],
            "group": [f"{split}-patient-{group}" for group in groups],
            "label": names[labels],
        }
        for model in models:
            scores = probabilities(rng, labels, groups, list(skills.values()), seeds)
            for scenario, by_seed in zip(skills, scores, strict=True):
                for seed, p in enumerate(by_seed):
                    run = {"model": model, "scenario": scenario, "seed": seed}
                    calls = {f"p_{name}": p[:, index] for index, name in enumerate(classes)}
                    runs.append(pd.DataFrame(run | held_out | {"predicted": names[p.argmax(1)]} | calls))
    return pd.concat(runs, ignore_index=True)
