"""The training step. Its images stay on the device, its shapes are static, and it never waits for the device."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from raybench.classify.network import Classifier
from raybench.classify.settings import Train
from raybench.hardware.device import Device
from raybench.nn.depthwise import speed_up_depthwise
from raybench.nn.inference import to_device
from raybench.nn.optimizers import adam, optimizer_state, rmsprop, sgd
from raybench.storage.pack import Images

ADAPTIVE_LR = {"batch-normalised": 1e-3, "fragile": 3e-5, "frozen": 1e-2}
SGD_LR = {"batch-normalised": 3e-2, "fragile": 1e-3, "frozen": 3e-2}


class ClassifierTrainer:
    """Trains `network` on `parts`, whose images are numbered as if they were one array.

    If it is `fed`, each step is given its pixels, and `parts` only tell the labels.
    """

    def __init__(
        self, network: Classifier, train: Train, parts: Sequence[Images], device: Device, fed: bool = False
    ) -> None:
        to_device(network, device)
        if device.torch.type == "cpu":
            speed_up_depthwise(network)
        self.network = network
        self.device = device
        self.smoothing = train.label_smoothing
        self.peak_lr = train.lr or default_lr(network, train)
        self.optimizer = _optimizer(network, train, self.peak_lr, device.graphs)
        self.lr = None if train.schedule == "constant" else torch.tensor(self.peak_lr, device=device.torch)
        """A rate that changes is a tensor, as a CUDA graph would freeze a number."""
        if self.lr is not None:
            for group in self.optimizer.param_groups:
                group["lr"] = self.lr
        # From PyTorch's own start of 65,536, the first steps would overflow and be skipped.
        self.scaler = torch.amp.GradScaler(device.torch.type, init_scale=1024, enabled=device.half == torch.float16)
        # Not joined, so that on a CPU all trials go on sharing one copy of the real pixels.
        self.parts = [] if fed else [device.put(part.pixels) for part in parts]
        labels = np.concatenate([part.labels for part in parts])
        self.labels = device.put(labels)
        self.weights = device.put(_balancing(labels)) if train.class_weights else None
        """The weight of each image's loss."""
        self.batch = torch.zeros(train.batch_size, dtype=torch.long, device=device.torch)
        shape = (train.batch_size, *parts[0].pixels.shape[1:])
        self.pixels = torch.zeros(shape, dtype=torch.uint8, device=device.torch) if fed else None
        self.lam = torch.ones((), device=device.torch) if train.mixup else None
        self.totals = torch.zeros(2, device=device.torch)
        """The sums of each step's loss and accuracy."""
        self._launch = device.replayed(self._step)

    def step(self, batch: Tensor, pixels: Tensor | None = None, lam: float = 1, lr_factor: float = 1) -> None:
        """Learn from the images numbered `batch`. With mixup, each makes up `lam` of a blend with its neighbour."""
        self.batch.copy_(batch)
        if self.pixels is not None:
            assert pixels is not None
            self.pixels.copy_(pixels, non_blocking=True)
        if self.lam is not None:
            self.lam.fill_(lam)
        if self.lr is not None:
            self.lr.fill_(self.peak_lr * lr_factor)
        self._launch()

    def _step(self) -> None:
        pixels = self._gather() if self.pixels is None else self.pixels
        if self.lam is not None:  # batches are shuffled, so a neighbour is a random partner
            pixels = pixels.roll(1, 0).float().lerp(pixels.float(), self.lam)
        self.optimizer.zero_grad()
        with self.device.autocast():
            logits = self.network(pixels)
        scores = self._score(logits, self.batch)
        if self.lam is not None:
            scores = self._score(logits, self.batch.roll(1)).lerp(scores, self.lam)
        self.scaler.scale(scores[0]).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.totals += scores.detach()

    def _score(self, logits: Tensor, batch: Tensor) -> Tensor:
        """The loss and the accuracy."""
        labels = self.labels[batch]
        if self.weights is None:
            loss = cross_entropy(logits.float(), labels, label_smoothing=self.smoothing)
        else:
            weights = self.weights[batch]
            losses = cross_entropy(logits.float(), labels, reduction="none", label_smoothing=self.smoothing)
            loss = (losses * weights).sum() / weights.sum()
        return torch.stack([loss, (logits.argmax(1) == labels).float().mean()])

    def _gather(self) -> Tensor:
        pixels, index = None, self.batch
        for part in self.parts:
            taken = part.index_select(0, index.clamp(0, len(part) - 1))
            pixels = taken if pixels is None else torch.where(index.view(-1, 1, 1, 1) >= 0, taken, pixels)
            index = index - len(part)
        assert pixels is not None
        return pixels

    def state(self) -> dict[str, Tensor]:
        """The live tensors that training changes: to restore them, copy into them."""
        weights = {f"network.{name}": tensor for name, tensor in self.network.state_dict().items()}
        return weights | optimizer_state(self.optimizer, self.network)


def default_lr(network: Classifier, train: Train) -> float:
    """Pretrained networks that batch normalisation does not steady, such as transformers, collapse at a CNN's rate."""
    layers = list(network.body.modules())
    has_batch_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in layers)
    has_layer_norm = any(isinstance(layer, nn.LayerNorm) for layer in layers)
    if train.freeze:
        kind = "frozen"
    elif network.pretrained and (has_layer_norm or not has_batch_norm):
        kind = "fragile"
    else:
        kind = "batch-normalised"
    return (SGD_LR if train.optimizer == "sgd" else ADAPTIVE_LR)[kind]


def _optimizer(network: nn.Module, train: Train, lr: float, capturable: bool) -> torch.optim.Optimizer:
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {"params": [parameter for parameter in trained if parameter.ndim > 1], "weight_decay": train.weight_decay},
        {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0},
    ]
    match train.optimizer:
        case "adam" | "adamw":
            return adam(groups, lr, capturable=capturable, decoupled=train.optimizer == "adamw")
        case "sgd":
            return sgd(groups, lr)
        case "rmsprop":
            return rmsprop(groups, lr, capturable)


def _balancing(labels: np.ndarray) -> np.ndarray:
    """The inverse of the frequency of each image's class."""
    return np.asarray(len(labels) / np.bincount(labels)[labels], np.float32)
