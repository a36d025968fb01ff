"""A dry run of a model, which fetches its weights, checks that it fits the images, and measures its memory."""

from __future__ import annotations

import torch
from torch import Tensor

from raybench.classify.network import initialise
from raybench.classify.settings import Train
from raybench.errors import InputError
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
            logits = network(torch.zeros(TRIAL_BATCH, size, size, 1, dtype=torch.uint8))
    except InputError:
        raise
    except Exception as error:  # the network may be a plug-in's
        raise too_small(backbone, "data.size", size, error) from None
    if getattr(logits, "shape", None) != (TRIAL_BATCH, classes):
        raise InputError(f"{backbone.name} must return one logit for each of the {classes} classes; use `num_classes`")
    weights = {parameter.untyped_storage().data_ptr(): parameter.nbytes for parameter in network.parameters()}
    activations = sum(nbytes for address, nbytes in kept.items() if address not in weights)
    # Weights, gradients, two moments and the best copy. Backward passes and the allocator double activations.
    return 5 * sum(weights.values()) + 2 * activations * train.batch_size // TRIAL_BATCH
