"""AlexNet and GoogLeNet, which timm lacks: torchvision's, registered with timm and given its methods."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from timm.models import build_model_with_cfg, generate_default_cfgs, register_model
from torch import Tensor, nn
from torchvision import models

default_cfgs = generate_default_cfgs(
    {
        "alexnet": {"url": models.AlexNet_Weights.IMAGENET1K_V1.url, "classifier": "classifier.6"},
        # torchvision gets to this range with `transform_input`, a switch that stored weights would not remember.
        "googlenet": {
            "url": models.GoogLeNet_Weights.IMAGENET1K_V1.url,
            "classifier": "fc",
            "mean": (0.5,) * 3,
            "std": (0.5,) * 3,
        },
    }
)


class AlexNet(models.AlexNet):  # type: ignore[misc]
    def __init__(self, num_classes: int) -> None:
        super().__init__(num_classes or 1)
        self.num_classes = num_classes
        if not num_classes:
            self.classifier[6] = nn.Identity()

    def forward_features(self, x: Tensor) -> Any:
        return self.features(x)

    def forward_head(self, x: Tensor) -> Any:
        return self.classifier(self.avgpool(x).flatten(1))


class GoogLeNet(models.GoogLeNet):  # type: ignore[misc]
    """Without auxiliary heads, which the published weights never trained."""

    def __init__(self, num_classes: int) -> None:
        super().__init__(num_classes or 1, aux_logits=False, init_weights=True)
        self.num_classes = num_classes
        if not num_classes:
            self.fc = nn.Identity()

    def forward_features(self, x: Tensor) -> Any:
        for layer in takewhile(lambda layer: layer is not self.avgpool, self.children()):
            x = layer(x)
        return x

    def forward_head(self, x: Tensor) -> Any:
        return self.fc(self.dropout(self.avgpool(x).flatten(1)))


@register_model
def alexnet(pretrained: bool = False, **options: Any) -> Any:
    return build_model_with_cfg(AlexNet, "alexnet", pretrained, kwargs_filter=("in_chans",), **options)


@register_model
def googlenet(pretrained: bool = False, **options: Any) -> Any:
    return build_model_with_cfg(
        GoogLeNet, "googlenet", pretrained, pretrained_filter_fn=_without_aux, kwargs_filter=("in_chans",), **options
    )


def _without_aux(weights: dict[str, Tensor], network: nn.Module) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in weights.items() if not name.startswith("aux")}
