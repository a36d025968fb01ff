"""Whether a classifier is right as often as its probabilities say."""

import numpy as np

BINS = 10


def reliability(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each occupied bin of the highest probability: its images, their mean confidence and their accuracy."""
    confidence, right = probabilities.max(1), probabilities.argmax(1) == labels
    bins = np.clip(np.ceil(confidence * BINS).astype(int) - 1, 0, BINS - 1)
    images, sureness, hits = (np.bincount(bins, weights) for weights in (None, confidence, right))
    used = images > 0
    return images[used], sureness[used] / images[used], hits[used] / images[used]


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The expected calibration error (Guo et al. 2017, eq. 3)."""
    images, confidence, accuracy = reliability(labels, probabilities)
    return float(np.average(abs(confidence - accuracy), weights=images))


def brier_score(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The squared error summed over the classes, from 0 to 2."""
    return float(np.square(probabilities - np.eye(probabilities.shape[1])[labels]).sum(1).mean())
