"""The training step. Its images stay on the device, its shapes are static, and it never waits for the device."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from raybench.classify.depthwise import speed_up_depthwise
from raybench.classify.network import place
from raybench.classify.settings import Train
from raybench.data.pack import Images
from raybench.device import Device


class Learner:
    """Trains `network` on `parts`, whose images are numbered as if they were one array."""

    def __init__(self, network: nn.Module, train: Train, parts: Sequence[Images], device: Device) -> None:
        place(network, device)
        if device.torch.type == "cpu":
            speed_up_depthwise(network)
        self.network, self.device = network, device
        self.optimizer = _optimizer(network, train, device)
        self.scaler = torch.amp.GradScaler(device.torch.type, enabled=device.half == torch.float16)
        # Not joined, so that on a CPU all trials go on sharing one copy of the real pixels.
        self.parts = [device.put(part.pixels) for part in parts]
        self.labels = torch.cat([device.put(part.labels) for part in parts])
        self.batch = torch.zeros(train.batch_size, dtype=torch.long, device=device.torch)
        self.totals = torch.zeros(2, device=device.torch)
        """The sums of each step's loss and accuracy."""
        self._launch = device.replayed(self._step)

    def step(self, batch: Tensor) -> None:
        self.batch.copy_(batch)
        self._launch()

    def _step(self) -> None:
        labels = self.labels[self.batch]
        self.optimizer.zero_grad()
        with self.device.autocast():
            logits = self.network(self._pixels())
        loss = cross_entropy(logits.float(), labels)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.totals += torch.stack([loss.detach(), (logits.argmax(1) == labels).float().mean()])

    def _pixels(self) -> Tensor:
        pixels, index = None, self.batch
        for part in self.parts:
            taken = part.index_select(0, index.clamp(0, len(part) - 1))
            pixels = taken if pixels is None else torch.where(index.view(-1, 1, 1, 1) >= 0, taken, pixels)
            index = index - len(part)
        assert pixels is not None
        return pixels

    def state(self) -> dict[str, Tensor]:
        """The live tensors that training changes: to restore them, copy into them."""
        state = {f"network.{name}": tensor for name, tensor in self.network.state_dict().items()}
        for name, parameter in self.network.named_parameters():
            state |= {f"{part}.{name}": tensor for part, tensor in self.optimizer.state[parameter].items()}
        return state


def _optimizer(network: nn.Module, train: Train, device: Device) -> torch.optim.Adam:
    """PyTorch fuses Adam but not RMSprop, which is Adam with no momentum and its bias correction long past."""
    betas, eps, past = ((0.9, 0.999), 1e-8, 0) if train.optimizer == "adam" else ((0.0, 0.9), 1e-7, 1000)
    optimizer = torch.optim.Adam(network.parameters(), train.lr, betas, eps, fused=True, capturable=device.graphs)
    for parameter in network.parameters():
        optimizer.state[parameter] = {
            "step": torch.tensor(float(past), device=device.torch),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    return optimizer
