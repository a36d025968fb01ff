"""A plug-in that replaces all work on a GPU by waiting for an imaginary one, which serves one process at a time."""

import fcntl
import os
import time
from pathlib import Path

import numpy as np
import torch

from raybench.classify import saliency
from raybench.classify.network import Classifier
from raybench.classify.step import ClassifierTrainer
from raybench.quality.features import FeatureNetwork
from raybench.sources.stylegan import StyleGAN

RATES = {"classifier": 12_000, "generator": 1000 / 1.5, "inference": 36_000, "features": 3000, "sampling": 6000}
"""Images per second. The first two are the targets for an H100, and the others are in proportion to their FLOPs."""
TIME_SLICE = 0.05
owed = dict.fromkeys(RATES, 0.0)


def wait(work: str, images: int) -> None:
    """Take the GPU for a time slice or more, and log what that was for."""
    owed[work] += images / RATES[work]
    if owed[work] >= TIME_SLICE:
        with Path(os.environ["RAYBENCH_GPU_LOG"]).open("a") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            time.sleep(owed[work])
            print(work, owed[work], file=log)
        owed[work] = 0


def forward(self, pixels):
    if torch.is_grad_enabled():  # the measurement of its memory
        return real_forward(self, pixels)
    wait("inference", len(pixels))
    return torch.rand(len(pixels), self.classes)


def maps(network, pixels, method, device):
    wait("inference", 3 * len(pixels))
    return np.ones(pixels.shape[:3], np.float32), np.zeros(len(pixels), int)


def extract(self, pixels, device):
    wait("features", len(pixels))
    return np.random.default_rng().random((len(pixels), 2048), np.float32)


def sample(self, weights, labels, size, seed, device):
    wait("sampling", len(labels))
    return np.resize(np.random.default_rng(seed).integers(0, 256, 1_000_003, np.uint8), (len(labels), size, size, 1))


class Trainer:
    """Its snapshots and checkpoints are as large as the published networks'."""

    steps = 0

    def __init__(self, settings, images, classes, device):
        self.batch_size = settings.batch_size

    def step(self):
        wait("generator", self.batch_size)
        self.steps += 1

    def statistics(self):
        return {}

    def snapshot(self):
        return {"weights": torch.zeros(23_000_000)}

    def state(self):
        return {"weights": torch.zeros(170_000_000)}


real_forward = Classifier.forward
ClassifierTrainer._step = lambda self: wait("classifier", len(self.batch))
Classifier.forward = forward
saliency.attention = maps
FeatureNetwork.extract = extract
StyleGAN.sample = sample
StyleGAN.trainer = lambda *arguments: Trainer(*arguments)
