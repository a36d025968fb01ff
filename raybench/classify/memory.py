"""Trying a model before any work: whether it can be had, fits the images, and how much memory it needs."""

from __future__ import annotations

import torch
from torch import Tensor

from raybench.classify.network import initialise
from raybench.classify.settings import Train
from raybench.nn.backbones import too_small
from raybench.nn.settings import Backbone

TRIAL_BATCH = 2


def footprint(backbone: Backbone, train: Train, size: int, classes: int) -> int:
    """The bytes of tensors that training holds at once, measured on a small batch and scaled up."""
    kept: dict[int, int] = {}

    def keep(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    try:
        network = initialise(backbone, train, size, classes)
        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            network(torch.zeros(TRIAL_BATCH, size, size, 1, dtype=torch.uint8))
    except (RuntimeError, AssertionError, ValueError) as error:
        raise too_small(backbone, "data.size", size, error) from None
    weights = {parameter.untyped_storage().data_ptr(): parameter.nbytes for parameter in network.parameters()}
    activations = sum(nbytes for address, nbytes in kept.items() if address not in weights)
    # Weights, gradients, two moments and the best copy. Backward passes and the allocator double activations.
    return 5 * sum(weights.values()) + 2 * activations * train.batch_size // TRIAL_BATCH
