"""The short training with which GPU speed-ups are checked for a classifier."""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from torch import Tensor

from raybench.classify.network import initialise
from raybench.classify.settings import Train
from raybench.classify.step import ClassifierTrainer
from raybench.hardware.device import Device
from raybench.nn.settings import Backbone
from raybench.nn.speedups import IMAGES, LR_FACTOR, Check, few
from raybench.storage.pack import Images

STEPS = 10


def classifier_check(backbone: Backbone, train: Train, real: Images, classes: int) -> Check:
    """Settings that only scale numbers, such as the learning rate, share one check."""
    images = few(real)
    options = train.model_dump(include={"batch_size", "optimizer", "head", "freeze", "class_weights"})
    options["mixup"] = 1 if train.mixup else None
    # With a random head, the loss depends on the images from the first step.
    train = Train(**options, schedule="cosine", head_init="random", weight_decay=0.01, label_smoothing=0.1)
    build = partial(_Stepper, backbone, train, images, classes)
    return Check(backbone.name, [backbone, options, images.pixels.shape], build, STEPS)


class _Stepper:
    """Each step has other images and another learning rate, so a graph that froze either would show."""

    def __init__(self, backbone: Backbone, train: Train, images: Images, classes: int, device: Device) -> None:
        network = initialise(backbone, train, images.pixels.shape[1], classes)
        self.trainer = ClassifierTrainer(network, train, [images], device)
        self.rng = np.random.default_rng(0)
        self.steps = 0

    def step(self) -> None:
        self.steps += 1
        self.trainer.totals.zero_()
        batch = torch.tensor(self.rng.integers(IMAGES, size=len(self.trainer.batch)))
        self.trainer.step(batch, lam=self.rng.uniform(), lr_factor=LR_FACTOR * self.steps / STEPS)

    def statistics(self) -> dict[str, float]:
        return {"loss": self.trainer.totals[0].item()}

    def state(self) -> dict[str, Tensor]:
        return self.trainer.state()
