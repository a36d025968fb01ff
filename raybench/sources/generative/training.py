"""Training and sampling a `Generator`."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor

from raybench.hardware.device import Device
from raybench.nn.inference import batch_size
from raybench.seeds import derive
from raybench.sources.generative.optimizer import FlatAdam, rank_and_workers
from raybench.sources.generative.pixels import from_pixels, to_pixels
from raybench.sources.generative.state import Resumable, numbers, on_host
from raybench.sources.generator import Generator
from raybench.storage.pack import Images

EMA_RAMP = 0.02
"""The half-life of the weights' moving average, as a fraction of the steps so far."""
SHAPE = "raybench.shape"
"""In a snapshot, the channels and classes that its network was built for."""


class GeneratorTrainer(Resumable):
    def __init__(self, settings: Generator, images: Images, classes: int, device: Device) -> None:
        _, self.size, _, channels = images.pixels.shape
        self.settings, self.device, self.shape = settings, device, torch.tensor([channels, classes])
        self.pixels, self.labels = device.put(images.pixels), device.put(images.labels)
        torch.manual_seed(derive(settings.seed, "weights"))
        self.network = settings.network(self.size, channels, classes).to(device.torch).train()
        self.optimizer = FlatAdam(self.network, settings.lr, betas=(0.9, 0.999))
        self.ema = self.optimizer.weights.clone()
        self.steps = 0

    def step(self) -> None:
        rank, workers = rank_and_workers()
        torch.manual_seed(derive(self.settings.seed, self.steps, rank))
        shown = torch.randint(len(self.labels), [self.settings.batch_size // workers], device=self.device.torch)
        images = from_pixels(self.pixels[shown], self.size).permute(0, 3, 1, 2).contiguous()
        with _autocast(self.device):
            loss = self.settings.loss(self.network, images, self.labels[shown]).float()
        self.optimizer.differentiate(loss, loss)
        self.optimizer.update()
        self.steps += 1
        self.ema.lerp_(self.optimizer.weights, 1 - 0.5 ** (1 / (EMA_RAMP * self.steps)))

    def statistics(self) -> dict[str, float]:
        return numbers({"loss": self.optimizer.report[0]})

    def snapshot(self) -> dict[str, Tensor]:
        return on_host(self.network.state_dict() | self.optimizer.named(self.ema) | {SHAPE: self.shape})

    def _tensors(self) -> dict[str, Tensor]:
        buffers = {f"buffer.{name}": tensor for name, tensor in self.network.named_buffers()}
        return {"ema": self.ema, "report": self.optimizer.report} | self.optimizer.tensors() | buffers


@torch.no_grad()
def sample(
    settings: Generator, weights: dict[str, Tensor], labels: np.ndarray, size: int, seed: int, device: Device
) -> np.ndarray:
    with torch.random.fork_rng(devices=[device.torch] if device.torch.type == "cuda" else []):
        network = settings.network(size, *weights[SHAPE].tolist()).to(device.torch).eval()
        network.load_state_dict({name: tensor for name, tensor in weights.items() if name != SHAPE})
        torch.manual_seed(seed)
        pixels = []
        for batch in device.put(labels).split(min(batch_size(size, device), 4 * settings.batch_size)):
            with _autocast(device):
                images = settings.generate(network, batch)
            pixels.append(to_pixels(images.float().permute(0, 2, 3, 1), size).cpu().numpy())
    return np.concatenate(pixels)


def _autocast(device: Device) -> AbstractContextManager[object]:
    """Not to float16, in which an unscaled loss's gradients can vanish."""
    return device.autocast() if device.half == torch.bfloat16 else nullcontext()
