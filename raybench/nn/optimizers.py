"""PyTorch's optimisers, set up for exact resuming and for CUDA graphs.

Their state is created here rather than by the first step, so that a checkpoint can be copied into it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn, optim

Parameters = Iterable[Tensor] | Iterable[dict[str, Any]]


def adam(
    parameters: Parameters,
    lr: float,
    betas: tuple[float, float] = (0.9, 0.999),
    capturable: bool = False,
    decoupled: bool = False,
) -> optim.Adam:
    """With `decoupled` weight decay, this is AdamW."""
    optimizer = optim.Adam(parameters, lr, betas, fused=True, capturable=capturable, decoupled_weight_decay=decoupled)
    _create_state(optimizer, "step", "exp_avg", "exp_avg_sq")
    return optimizer


def sgd(parameters: Parameters, lr: float) -> optim.SGD:
    optimizer = optim.SGD(parameters, lr, momentum=0.9, nesterov=True, fused=True)
    _create_state(optimizer, "momentum_buffer")
    return optimizer


def rmsprop(parameters: Parameters, lr: float, capturable: bool = False) -> optim.RMSprop:
    """With the constants of Keras, which Fedoruk et al. used."""
    optimizer = optim.RMSprop(parameters, lr, alpha=0.9, eps=1e-7, foreach=True, capturable=capturable)
    _create_state(optimizer, "step", "square_avg")
    return optimizer


def optimizer_state(optimizer: optim.Optimizer, network: nn.Module) -> dict[str, Tensor]:
    """The live tensors that it keeps for `network`, each named like `exp_avg.head.weight`."""
    return {
        f"{part}.{name}": tensor
        for name, parameter in network.named_parameters()
        for part, tensor in optimizer.state.get(parameter, {}).items()
    }


def _create_state(optimizer: optim.Optimizer, *names: str) -> None:
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            optimizer.state[parameter] = {
                name: parameter.new_zeros(()) if name == "step" else torch.zeros_like(parameter) for name in names
            }
