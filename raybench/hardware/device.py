"""Where tensors live, at what precision, and how steps are launched there."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, dtype

from raybench.config.settings import Gpu
from raybench.hardware.machine import check_gpus

SpeedUp = Literal["half", "graphs"]


@dataclass(frozen=True)
class Device:
    torch: torch.device
    half: dtype | None = None
    graphs: bool = False
    automatic: tuple[SpeedUp, ...] = ()
    """The speed-ups that stay off until a network has passed their check: see `nn.speedups`."""

    @staticmethod
    def pick(gpu: Gpu) -> Device:
        """This process's GPU if it has one, else the CPU."""
        check_gpus()
        if not torch.cuda.is_available():
            return Device(torch.device("cpu"))
        torch.backends.cudnn.benchmark = True  # shapes are static, so the fastest kernels are found once
        device = Device(torch.device("cuda", torch.cuda.current_device()))
        wanted: dict[SpeedUp, bool | None] = {"half": gpu.half, "graphs": gpu.graphs}
        for speed_up, on in wanted.items():
            if on:
                device = device.using(speed_up)
        return replace(device, automatic=tuple(speed_up for speed_up, on in wanted.items() if on is None))

    def using(self, speed_up: SpeedUp) -> Device:
        """This device with `speed_up` on."""
        if speed_up == "graphs":
            return replace(self, graphs=True)
        lacks_bfloat16 = self.torch.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
        return replace(self, half=torch.float16 if lacks_bfloat16 else torch.bfloat16)

    @property
    def card(self) -> str:
        return torch.cuda.get_device_name(self.torch) if self.torch.type == "cuda" else self.torch.type

    @property
    def name(self) -> str:
        return f"{self.card} ({str(self.half).removeprefix('torch.')})" if self.half else self.card

    def put(self, array: np.ndarray) -> Tensor:
        """`array` on this device, for reading only: on a CPU it is not copied."""
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about read-only memory maps
            return torch.from_numpy(array).to(self.torch)

    def autocast(self) -> AbstractContextManager[Any]:
        if self.half is None:
            return nullcontext()
        # A cached cast would be frozen into a graph, and miss later updates of its weight.
        return torch.autocast(self.torch.type, self.half, cache_enabled=False)

    def replayed(self, step: Callable[[], None]) -> Callable[[], None]:
        """`step`, launched as one CUDA graph if graphs are on.

        It must read and write the same tensors at every call, and never wait for the device.
        """
        return Replay(step) if self.graphs else step


class Replay:
    """Runs a step a few times as it is, so that optimisers and cuDNN settle, and from then on as a graph."""

    WARM_UP = 3

    def __init__(self, step: Callable[[], None]) -> None:
        self.step = step
        self.calls = 0
        self.stream = torch.cuda.Stream()
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        if self.calls < self.WARM_UP:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step()
            torch.cuda.current_stream().wait_stream(self.stream)
        else:
            if self.calls == self.WARM_UP:  # capturing records the step without running it
                with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                    self.step()
            self.graph.replay()
        self.calls += 1
