"""Where in an image a classifier looks, and pictures of it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from raybench.classify.network import Classifier
from raybench.hardware.device import Device
from raybench.nn.inference import PIXELS_PER_BATCH

Method = Literal["gradient", "grad-cam"]

MARKED = 0.1
"""The fraction of pixels that a picture of gradients marks."""
MARK = (230, 159, 0)
"""Okabe and Ito's orange, which stands out from grey with any colour vision."""


@torch.enable_grad()
def attention(network: Classifier, pixels: np.ndarray, method: Method, device: Device) -> tuple[np.ndarray, np.ndarray]:
    """Non-negative float32 maps [n, size, size] for the predicted classes, and those classes [n].

    `network` is on `device`. It runs in float32, as small gradients vanish in half precision.
    """
    network.eval()
    explain, (count, size) = {"gradient": _gradient, "grad-cam": _grad_cam}[method], pixels.shape[:2]
    maps, predicted = np.empty((count, size, size), np.float32), np.empty(count, np.int64)
    batch = max(1, PIXELS_PER_BATCH[device.torch.type] // 4 // size**2)  # unlike inference, it keeps activations
    for start in range(0, count, batch):
        these = slice(start, start + batch)
        found, logits = explain(network, device.put(pixels[these]).float().requires_grad_())
        maps[these], predicted[these] = found.numpy(force=True), logits.argmax(1).numpy(force=True)
    return maps, predicted


def fraction_inside(maps: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """[n]: the fraction of each map's sum that lies in its mask, which is NaN for a map of zeros."""
    with np.errstate(invalid="ignore"):
        return np.asarray((maps * masks).sum((1, 2), np.float64) / maps.sum((1, 2), np.float64))


def overlay(pixels: np.ndarray, maps: np.ndarray, method: Method) -> np.ndarray:
    """uint8 RGB [n, size, size, 3]: the images, with their strongest gradients marked or under a heat map."""
    if method == "gradient":
        marked = maps > np.quantile(maps, 1 - MARKED, axis=(1, 2), keepdims=True)
        return np.where(marked[..., None], np.array(MARK, np.uint8), pixels)
    peaks = maps.max((1, 2), keepdims=True)
    levels = (255 * (maps / np.where(peaks > 0, peaks, 1))).round().astype(np.uint8)
    viridis = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_VIRIDIS)[0, :, ::-1]
    return np.asarray((viridis[levels].astype(np.uint16) + pixels) // 2, np.uint8)


def _gradient(network: Classifier, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Simonyan et al. (2013): the size of the top logit's gradient, in each pixel's strongest channel."""
    logits = network(pixels)
    (gradient,) = torch.autograd.grad(logits.max(1).values.sum(), pixels)
    return gradient.abs().amax(3), logits


def _grad_cam(network: Classifier, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Selvaraju et al. (2017), at the last layer whose positions the top logit depends on.

    That is the backbone's output, unless the head reads only a class token. Then it is the last attention's input.
    A head that flattens has other weights for every position, so its gradients are not pooled (HiResCAM).
    A plain module names no output, so its last feature map is used, and the gradient if it has none.
    """
    prefix = getattr(network.body, "num_prefix_tokens", 0)
    with _outputs(network.body) as earlier:
        output = network.features(pixels) if network.has_features else network(pixels)
    if network.has_features:
        logits = network.classify(output)
        layers = _layers(output, earlier, prefix)
    else:
        logits = output
        layers = [each for each in reversed(earlier) if _is_feature_map(each)]
    if not layers:
        return _gradient(network, pixels)
    top = logits.max(1).values.sum()
    for layer in layers:
        (gradient,) = torch.autograd.grad(top, layer, retain_graph=True, materialize_grads=True)
        weights = _as_maps(gradient, prefix)
        if network.head is None:
            weights = weights.mean((2, 3), keepdim=True)
        if weights.any():
            heat = (weights * _as_maps(layer, prefix)).sum(1, keepdim=True).relu()
            return interpolate(heat, pixels.shape[1:3], mode="bilinear")[:, 0], logits
    return torch.zeros(pixels.shape[:3]), logits


@contextmanager
def _outputs(body: nn.Module) -> Iterator[list[Any]]:
    """Collects what the layers of `body` return, in the order in which they finish."""
    outputs: list[Any] = []
    hooks = [layer.register_forward_hook(lambda _, __, output: outputs.append(output)) for layer in body.modules()]
    try:
        yield outputs
    finally:
        for hook in hooks:
            hook.remove()


def _layers(features: Any, earlier: list[Any], prefix: int) -> list[Tensor]:
    """Where Grad-CAM can look, from last to first: a feature map, or any patch tokens as wide as the last ones."""
    last = features[-1] if isinstance(features, list) else features  # some networks have several branches
    if last.ndim == 4:
        return [last]
    tokens = [each for each in (last, *reversed(earlier)) if isinstance(each, Tensor) and each.ndim == 3]
    return [each for each in tokens if each.shape[::2] == last.shape[::2] and each.shape[1] - prefix >= 4]


def _is_feature_map(output: Any) -> bool:
    return isinstance(output, Tensor) and output.ndim == 4 and output.shape[2] > 1 and output.requires_grad


def _as_maps(layer: Tensor, prefix: int) -> Tensor:
    """[n, channel, side, side] from that, from [n, side, side, channel], or from tokens that end with the patches."""
    if layer.ndim == 3:
        side = math.isqrt(layer.shape[1] - prefix)
        return layer[:, -(side**2) :].mT.reshape(len(layer), -1, side, side)
    return layer if layer.shape[2] == layer.shape[3] else layer.permute(0, 3, 1, 2)
