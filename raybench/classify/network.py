"""A classifier: normalisation, a backbone and a head."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from raybench.hardware.device import Device
from raybench.nn.backbones import Normalise, create
from raybench.nn.inference import place
from raybench.nn.settings import Backbone


class Classifier(nn.Module):
    """From uint8 [n, size, size, channel] to logits [n, class]."""

    def __init__(self, backbone: Backbone, head: str, size: int, classes: int) -> None:
        super().__init__()
        self.body = create(backbone, size, num_classes=classes if head == "linear" else 0)
        self.normalise = Normalise(self.body.pretrained_cfg["mean"], self.body.pretrained_cfg["std"])
        self.head = None
        if head == "fedoruk":
            with torch.no_grad():
                features = self.body.eval().forward_features(torch.zeros(1, 3, size, size)).numel()
            self.head = nn.Sequential(
                nn.Flatten(),
                nn.Linear(features, 10),
                nn.ELU(),
                nn.Linear(10, 20),
                nn.ELU(),
                nn.Linear(20, classes),
            )

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.body(self.normalise(pixels)) if self.head is None else self.head(self.features(pixels))
        return logits

    def features(self, pixels: Tensor) -> Any:
        """The backbone's output before any pooling, in its own layout."""
        return self.body.forward_features(self.normalise(pixels))

    def classify(self, features: Any) -> Tensor:
        logits: Tensor = self.body.forward_head(features) if self.head is None else self.head(features)
        return logits


def restore(name: str, head: str, size: int, classes: int, weights: dict[str, Tensor], device: Device) -> Classifier:
    """A trained classifier on `device`, ready for inference. Its backbone's published weights are not needed."""
    network = Classifier(Backbone(name=name, weights="none"), head, size, classes)
    network.load_state_dict(weights)
    place(network, device)
    return network.eval()
