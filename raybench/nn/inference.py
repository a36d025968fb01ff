"""Moving a network to a device, and applying it to many images."""

import numpy as np
import torch
from torch import Tensor, nn

from raybench.hardware.device import Device

PIXELS_PER_BATCH = {"cpu": 2**18, "cuda": 2**21}
"""In inference a CPU is fastest on batches that fit its cache, and a GPU on large ones."""


def batch_size(size: int, device: Device) -> int:
    """For inference on images of `size` pixels a side."""
    return max(4, PIXELS_PER_BATCH[device.torch.type] // size**2)


def to_device(network: nn.Module, device: Device) -> None:
    network.to(device.torch, memory_format=torch.channels_last)  # type: ignore[call-overload]


@torch.no_grad()
def infer(network: nn.Module, pixels: np.ndarray, device: Device, size: int | None = None) -> Tensor:
    """The float32 outputs of `network` for all `pixels`, on the CPU. It sees them at `size`, if it resizes."""
    network.eval()
    batch = batch_size(size or pixels.shape[1], device)
    with device.autocast():
        outputs = [network(device.put(pixels[start : start + batch])) for start in range(0, len(pixels), batch)]
    return torch.cat(outputs).float().cpu()
