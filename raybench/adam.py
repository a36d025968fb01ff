"""Adam as a resumable training needs it."""

from collections.abc import Iterable

import torch
from torch import Tensor


def adam(parameters: Iterable[Tensor], lr: float, betas: tuple[float, float] = (0.9, 0.999)) -> torch.optim.Adam:
    """Fused, and with its state made here and not by the first step, so that a checkpoint has somewhere to go."""
    parameters = list(parameters)
    fused = not parameters[0].is_meta
    optimizer = torch.optim.Adam(parameters, lr, betas, fused=fused)
    for parameter in parameters:
        optimizer.state[parameter] = {
            "step": torch.zeros((), device=parameter.device if fused else "cpu"),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    return optimizer
