"""Feature networks for FID and KID."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from raybench.errors import InputError
from raybench.hardware.device import Device
from raybench.nn.backbones import Normalise, create, too_small
from raybench.nn.inference import infer, to_device
from raybench.quality.settings import PYTORCH_FID, Features


class FeatureNetwork(nn.Module):
    """From uint8 [n, height, width, channel] to pooled features [n, feature]."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        torch.manual_seed(0)  # an untrained network must be the same one every time
        if features.name == PYTORCH_FID:
            self.body, self.size = _pytorch_fid(features), features.size or 299
            self.normalise = Normalise(mean=[0.5] * 3, std=[0.5] * 3)
        else:
            self.body = create(features, features.size, num_classes=0)
            published = self.body.pretrained_cfg
            self.size = features.size or published["input_size"][-1]
            self.normalise = Normalise(published["mean"], published["std"])

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.body(interpolate(self.normalise(pixels), self.size, mode="bilinear"))
        return features

    def extract(self, pixels: np.ndarray, device: Device) -> np.ndarray:
        to_device(self, device)
        return infer(self, pixels, Device(device.torch), self.size).numpy()  # at full precision, as published


@lru_cache(maxsize=1)
def feature_network(features: Features) -> FeatureNetwork:
    """Built once in each process, which goes on to score many snapshots."""
    return FeatureNetwork(features)


def check(features: Features) -> None:
    """Refuse a network that cannot be had or cannot take its images."""
    network = FeatureNetwork(features)
    try:
        network.extract(np.zeros((1, 8, 8, 1), np.uint8), Device(torch.device("cpu")))
    except (RuntimeError, AssertionError, ValueError) as error:
        raise too_small(features, "quality.features.size", network.size, error) from None


def _pytorch_fid(features: Features) -> nn.Module:
    from pytorch_fid import inception

    def weights(url: str, progress: bool) -> object:
        if features.file:
            return torch.load(features.file, map_location="cpu", weights_only=True)
        return torch.hub.load_state_dict_from_url(url, map_location="cpu", progress=False, weights_only=True)

    if features.weights == "none":
        raise InputError(f"quality.features: {PYTORCH_FID} needs its weights")
    # The package can neither read its weights from a path nor load them without running pickles.
    download, inception.load_state_dict_from_url = inception.load_state_dict_from_url, weights
    try:
        return nn.Sequential(*inception.InceptionV3().blocks, nn.Flatten())
    except Exception as error:  # of the network, the file's format or its content
        raise InputError(
            f"the weights of {PYTORCH_FID} cannot be had from {features.file or inception.FID_WEIGHTS_URL} "
            f"({type(error).__name__}); give that file as quality.features.weights, or set quality.features "
            "to a timm model such as inception_v3.tv_in1k"
        ) from None
    finally:
        inception.load_state_dict_from_url = download
