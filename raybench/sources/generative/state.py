"""Taking a generator's training off its device, and putting it back."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor


class Resumable(ABC):
    """The `state` and `restore` of a `Trainer` in which all that changes is a tensor that is updated in place."""

    steps: int

    @abstractmethod
    def _tensors(self) -> dict[str, Tensor]:
        """The live tensors."""

    def state(self) -> dict[str, Tensor]:
        return on_host(self._tensors()) | {"steps": torch.tensor(self.steps)}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.steps = int(state["steps"])
        for name, tensor in self._tensors().items():
            tensor.copy_(state[name])


def on_host(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies, which later steps do not change."""
    return {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}


def numbers(scalars: dict[str, Tensor]) -> dict[str, float]:
    """Their values, for one wait on the device."""
    return dict(zip(scalars, torch.stack(list(scalars.values())).tolist(), strict=True))
