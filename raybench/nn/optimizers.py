"""Adam as a resumable training needs it."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


def adam(
    parameters: Iterable[Tensor],
    lr: float,
    betas: tuple[float, float] = (0.9, 0.999),
    eps: float = 1e-8,
    steps_taken: int = 0,
    capturable: bool = False,
) -> torch.optim.Adam:
    """Fused, and with its state made here and not by the first step, so that a checkpoint has somewhere to go."""
    parameters = list(parameters)
    optimizer = torch.optim.Adam(parameters, lr, betas, eps, fused=True, capturable=capturable)
    for parameter in parameters:
        optimizer.state[parameter] = {
            "step": torch.tensor(float(steps_taken), device=parameter.device),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    return optimizer


def adam_state(optimizer: torch.optim.Adam, network: nn.Module) -> dict[str, Tensor]:
    """The live tensors that it keeps for `network`, each named like `exp_avg.head.weight`."""
    return {
        f"{part}.{name}": tensor
        for name, parameter in network.named_parameters()
        for part, tensor in optimizer.state[parameter].items()
    }
