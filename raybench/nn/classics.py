"""AlexNet and GoogLeNet, which timm lacks: torchvision's, with the methods that timm's networks have."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

import timm
from torch import Tensor, nn
from torchvision import models

from raybench.nn.settings import TORCHVISION


class AlexNet(models.AlexNet):  # type: ignore[misc]
    url = models.AlexNet_Weights.IMAGENET1K_V1.url
    last = "classifier.6."

    def __init__(self, num_classes: int) -> None:
        super().__init__(num_classes or 1)
        self.pretrained_cfg = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225), "input_size": (3, 224, 224)}
        if not num_classes:
            self.classifier[6] = nn.Identity()

    def forward_features(self, x: Tensor) -> Any:
        return self.features(x)

    def forward_head(self, x: Tensor) -> Any:
        return self.classifier(self.avgpool(x).flatten(1))


class GoogLeNet(models.GoogLeNet):  # type: ignore[misc]
    """Without auxiliary heads, which the published weights never trained."""

    url = models.GoogLeNet_Weights.IMAGENET1K_V1.url
    last = "fc."

    def __init__(self, num_classes: int) -> None:
        super().__init__(num_classes or 1, aux_logits=False, init_weights=True)
        # torchvision gets to this range with `transform_input`, a switch that stored weights would not remember.
        self.pretrained_cfg = {"mean": (0.5,) * 3, "std": (0.5,) * 3, "input_size": (3, 224, 224)}
        if not num_classes:
            self.fc = nn.Identity()

    def forward_features(self, x: Tensor) -> Any:
        for layer in takewhile(lambda layer: layer is not self.avgpool, self.children()):
            x = layer(x)
        return x

    def forward_head(self, x: Tensor) -> Any:
        return self.fc(self.dropout(self.avgpool(x).flatten(1)))


CLASSICS: dict[str, type[AlexNet | GoogLeNet]] = dict(zip(TORCHVISION, (AlexNet, GoogLeNet), strict=True))


def load(network: AlexNet | GoogLeNet, file: str) -> None:
    """Take all weights but the last layer's from a state dict of torchvision's."""
    given = timm.models.load_state_dict(file)
    kept = {name: tensor for name, tensor in given.items() if not name.startswith((network.last, "aux"))}
    fresh = {name: tensor for name, tensor in network.state_dict().items() if name.startswith(network.last)}
    network.load_state_dict(kept | fresh)
