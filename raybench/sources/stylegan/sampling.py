"""Images from a snapshot."""

import numpy as np
import torch
from torch import Tensor

from raybench.device import Device
from raybench.sources.stylegan import StyleGAN
from raybench.sources.stylegan.generator import Generator
from raybench.sources.stylegan.layers import Architecture
from raybench.sources.stylegan.pixels import to_pixels

BATCH = 32


@torch.no_grad()
def sample(
    settings: StyleGAN, weights: dict[str, Tensor], labels: np.ndarray, size: int, seed: int, device: Device
) -> np.ndarray:
    """One image per label, without truncation or style mixing. `settings` are fitted."""
    channels, classes = len(weights["to_image.0.bias"]), weights["embedding.weight"].shape[1]
    with torch.random.fork_rng(devices=[]):  # its initial weights must not use up the caller's numbers
        generator = Generator(Architecture.of(settings, channels, classes, device))
    generator.to(device.torch).load_state_dict(weights)

    rng = np.random.default_rng(seed)  # on the host, so that every device makes the same images
    one_hot = np.eye(classes, dtype=np.float32)[labels]
    sizes = [settings.latent, sum(generator.noise_sizes)]
    pixels = np.empty((len(labels), size, size, channels), np.uint8)
    for start in range(0, len(labels), BATCH):
        wanted = device.put(one_hot[start : start + BATCH])
        z, noise = device.put(rng.standard_normal((len(wanted), sum(sizes)), np.float32)).split(sizes, dim=1)
        images = generator([generator.map(z, wanted)] * generator.styles, noise)
        pixels[start : start + BATCH] = to_pixels(images, size).cpu().numpy()
    return pixels
