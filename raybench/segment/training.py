"""Training a U-Net. Each step's images, augmentation and rate follow from its number, so resuming is exact."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from raybench.errors import DivergedError
from raybench.nn.batches import batches
from raybench.nn.inference import to_device
from raybench.nn.optimizers import adam, optimizer_state
from raybench.seeds import derive
from raybench.segment.augment import augment
from raybench.segment.network import UNet
from raybench.segment.tasks import SegmenterTraining
from raybench.storage.task import TaskContext

SEED = derive("segmenter")
WARM_UP = 0.1


def train(task: SegmenterTraining, context: TaskContext) -> dict[str, Tensor]:
    """The weights after the last step, from the task's checkpoint on if there is one."""
    settings, store, device = task.segmenter, context.store, context.device
    images, masks = (device.put(pack.open(store).pixels) for pack in (task.images, task.masks))
    order = device.put(batches(SEED, len(images), settings.batch_size, settings.steps, epoch=0))
    torch.manual_seed(SEED)
    network = UNet(settings.encoder, settings.size).train()
    to_device(network, device)
    optimizer = adam(network.parameters(), settings.lr)

    state = network.state_dict() | optimizer_state(optimizer, network)
    done = 0
    if checkpoint := store.checkpoint(task.key):
        done = int(checkpoint["steps"])
        for name, tensor in state.items():
            tensor.copy_(checkpoint[name])

    for step in range(done, settings.steps):
        context.report(task, step / settings.steps)
        torch.manual_seed(derive(SEED, "dropout", step))
        pixels, targets = augment(images[order[step]], masks[order[step]], derive(SEED, "augment", step), task.mirror)
        optimizer.param_groups[0]["lr"] = settings.lr * _lr_factor((step + 0.5) / settings.steps)
        optimizer.zero_grad()
        _loss(network(pixels), targets).backward()
        optimizer.step()
        if context.checkpoints.due():
            store.save_checkpoint(task.key, state | {"steps": torch.tensor(step + 1)})

    weights = network.state_dict()
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise DivergedError("the segmenter's weights are not numbers; try a lower data.segmenter.lr")
    return weights


def _lr_factor(done: float) -> float:
    """A linear rise to 1, then half a cosine down to 0."""
    return done / WARM_UP if done < WARM_UP else (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy plus soft Dice, which keeps a small structure from being outvoted by its background."""
    inside = logits.sigmoid()
    overlap = (2 * (inside * targets).sum((1, 2)) + 1) / ((inside + targets).sum((1, 2)) + 1)
    return F.binary_cross_entropy_with_logits(logits, targets) + 1 - overlap.mean()
