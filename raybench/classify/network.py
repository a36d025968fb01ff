"""A classifier: normalisation, a backbone and a head."""

from __future__ import annotations

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from raybench.classify.settings import Train
from raybench.errors import InputError
from raybench.hardware.device import Device
from raybench.nn.backbones import Normalise, architecture, create
from raybench.nn.inference import to_device
from raybench.nn.settings import Backbone, patched_size

ENLARGED = "enlarged_to"
"""The entry of stored weights that says to which side their network enlarges images, if it does."""


class Classifier(nn.Module):
    """From uint8 [n, size, size, channel] to logits [n, class]."""

    def __init__(self, backbone: Backbone, head: str, size: int, classes: int, whole_patches: bool = True) -> None:
        """With `whole_patches`, images are enlarged to a multiple of a transformer's patch, or it ignores a border."""
        super().__init__()
        self.side = patched_size(architecture(backbone.name), size) if whole_patches else size
        if self.side != size:
            self.register_buffer(ENLARGED, torch.tensor(self.side))
        self.body = create(backbone, self.side, num_classes=classes if head == "linear" else 0)
        self.normalise = Normalise(self.body.pretrained_cfg["mean"], self.body.pretrained_cfg["std"])
        self.classes = classes
        self.pretrained = backbone.weights != "none"
        self.frozen = False
        self.head = None
        if head == "fedoruk":
            if not self.has_features:
                raise InputError(f"`head: fedoruk` needs a network with `forward_features`, unlike {backbone.name}")
            with torch.no_grad():
                features = self.body.eval().forward_features(torch.zeros(1, 3, self.side, self.side)).numel()
            self.head = nn.Sequential(
                nn.Flatten(),
                nn.Linear(features, 10),
                nn.ELU(),
                nn.Linear(10, 20),
                nn.ELU(),
                nn.Linear(20, classes),
            )

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.body(self._inputs(pixels)) if self.head is None else self.head(self.features(pixels))
        return logits

    def _inputs(self, pixels: Tensor) -> Tensor:
        inputs: Tensor = self.normalise(pixels)
        return interpolate(inputs, self.side, mode="bicubic") if hasattr(self, ENLARGED) else inputs

    @property
    def has_features(self) -> bool:
        """Whether `features` and `classify` work, as they do for all of timm's own networks."""
        return hasattr(self.body, "forward_features") and hasattr(self.body, "forward_head")

    def features(self, pixels: Tensor) -> Any:
        """The backbone's output before any pooling, in its own layout."""
        return self.body.forward_features(self._inputs(pixels))

    def classify(self, features: Any) -> Tensor:
        logits: Tensor = self.body.forward_head(features) if self.head is None else self.head(features)
        return logits

    @property
    def output_layer(self) -> nn.Linear | nn.Conv2d:
        """The last layer that has one output for each class."""
        layers = [layer for layer in self.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
        for layer in reversed(layers):
            if len(layer.weight) == self.classes:
                return layer
        raise InputError(
            f"{type(self.body).__name__} has no Linear or Conv2d layer with {self.classes} outputs, one for each "
            "class; build it from `num_classes`, or set `head_init: random`"
        )

    def zero_output_layer(self) -> None:
        """All classes then start equally likely, and no noise from the head disturbs the pretrained weights."""
        for parameter in self.output_layer.parameters():
            nn.init.zeros_(parameter)

    def freeze(self) -> None:
        """Leave only the head to train. The backbone's batch statistics stay fixed too."""
        self.frozen = True
        self.body.requires_grad_(False)
        if self.head is None:
            self.output_layer.requires_grad_(True)
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen:
            self.body.eval()
        return self


def initialise(backbone: Backbone, train: Train, size: int, classes: int) -> Classifier:
    """A classifier ready for its first training step."""
    network = Classifier(backbone, train.head, size, classes)
    if train.head_init == "zero":
        network.zero_output_layer()
    if train.freeze:
        network.freeze()
    return network.train()


def restore(name: str, head: str, size: int, classes: int, weights: dict[str, Tensor], device: Device) -> Classifier:
    """A trained classifier on `device`, ready for inference. Its backbone's published weights are not needed."""
    network = Classifier(Backbone(name=name, weights="none"), head, size, classes, ENLARGED in weights)
    network.load_state_dict(weights)
    to_device(network, device)
    return network.eval()
