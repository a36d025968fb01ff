"""A network's weights and their optimiser, shared among the workers."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from raybench.nn.optimizers import adam


def rank_and_workers() -> tuple[int, int]:
    """This process's rank, and how many processes train together."""
    return (dist.get_rank(), dist.get_world_size()) if dist.is_available() and dist.is_initialized() else (0, 1)


class FlatAdam:
    """Adam on a network whose parameters it moves into one flat tensor.

    Averaging gradients over workers, Adam and the moving average are then one operation each.
    """

    def __init__(self, network: nn.Module, lr: float, betas: tuple[float, float], may_overflow: bool = False) -> None:
        self.parameters = {name: each for name, each in network.named_parameters() if each.requires_grad}
        self.weights = torch.cat([parameter.detach().flatten() for parameter in self.parameters.values()])
        _, self.workers = rank_and_workers()
        if self.workers > 1:  # one seed can give other numbers on another kind of processor
            dist.broadcast(self.weights, src=0)
        for name, view in self.named(self.weights).items():
            self.parameters[name].data = view

        # Gradients, then a phase's loss and statistic, which thus need no exchange of their own.
        self.message = self.weights.new_zeros(len(self.weights) + 2)
        self.gradient, self.report = self.message[:-2], self.message[-2:]
        self.weights.grad = self.gradient
        self.may_overflow = may_overflow
        self.adam = adam([self.weights], lr, betas)

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Views of a tensor like `weights`, shaped and named as the network's parameters."""
        pieces = flat.split([parameter.numel() for parameter in self.parameters.values()])
        return {name: piece.view_as(p) for (name, p), piece in zip(self.parameters.items(), pieces, strict=True)}

    def tensors(self) -> dict[str, Tensor]:
        return {"weights": self.weights, **self.adam.state[self.weights]}

    def differentiate(self, loss: Tensor, statistic: Tensor) -> None:
        """Put this worker's gradient, `loss` and `statistic` into the message."""
        gradients = torch.autograd.grad(loss, list(self.parameters.values()), materialize_grads=True)
        torch.cat([part.detach().flatten() for part in (*gradients, loss, statistic)], out=self.message)

    def update(self) -> None:
        """Average the message over the workers, and take Adam's step."""
        if self.workers > 1:
            dist.all_reduce(self.message)
            self.message /= self.workers
        if self.may_overflow:  # a stray infinity would ruin Adam's moments; a diverged loss still shows
            self.gradient.nan_to_num_(nan=0, posinf=1e5, neginf=-1e5)
        self.adam.step()
