"""Images from a snapshot."""

import numpy as np
import torch
from torch import Tensor

from raybench.hardware.device import Device
from raybench.sources.generative.pixels import render
from raybench.sources.stylegan import StyleGAN
from raybench.sources.stylegan.generator import Generator
from raybench.sources.stylegan.layers import Architecture


def sample(
    settings: StyleGAN, weights: dict[str, Tensor], labels: np.ndarray, size: int, seed: int, device: Device
) -> np.ndarray:
    """One image per label, without truncation or style mixing. `settings` are fitted."""
    channels, classes = len(weights["to_image.0.bias"]), weights["embedding.weight"].shape[1]
    with torch.random.fork_rng(devices=[]):  # its initial weights must not use up the caller's numbers
        generator = Generator(Architecture.of(settings, channels, classes, device))
    generator.to(device.torch).load_state_dict(weights)

    sizes = [settings.latent, sum(generator.noise_sizes)]

    def generate(wanted: Tensor, normals: Tensor) -> Tensor:
        z, noise = normals.split(sizes, dim=1)
        images: Tensor = generator([generator.map(z, wanted)] * generator.styles, noise)
        return images

    return render(generate, np.eye(classes, dtype=np.float32)[labels], sum(sizes), (size, size, channels), seed, device)
