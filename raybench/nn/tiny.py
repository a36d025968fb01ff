"""`tiny_cnn`: a network for images of about 32 pixels that trains in seconds on one core."""

from itertools import pairwise
from typing import Any

import timm
from torch import Tensor, nn

WIDTHS = (3, 16, 32, 32)


class TinyCNN(nn.Module):
    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.pretrained_cfg = {"mean": (0.5,) * 3, "std": (0.25,) * 3, "input_size": (3, 32, 32)}
        self.features = nn.Sequential()
        for narrow, wide in pairwise(WIDTHS):
            self.features += nn.Sequential(
                nn.Conv2d(narrow, wide, 3, stride=2, padding=1, bias=False),
                nn.BatchNorm2d(wide),
                nn.ReLU(True),
            )
        self.head = nn.Linear(WIDTHS[-1], num_classes) if num_classes else nn.Identity()

    def forward_features(self, x: Tensor) -> Any:
        return self.features(x)

    def forward_head(self, x: Tensor) -> Any:
        return self.head(x.amax(dim=(2, 3)))  # a maximum, as one small lesion is enough

    def forward(self, x: Tensor) -> Any:
        return self.forward_head(self.forward_features(x))


@timm.models.register_model
def tiny_cnn(pretrained: bool = False, num_classes: int = 0, **options: Any) -> TinyCNN:
    return TinyCNN(num_classes)
