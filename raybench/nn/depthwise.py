"""Faster weight gradients for depthwise convolutions on a CPU.

oneDNN has a fast kernel for them only where the filter is at most three wide and no larger than the input.
Otherwise it is ten times slower, which is a third of an EfficientNet's step. So the input is padded beforehand, and
the filter's gradient is put together from strips that are three wide.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

STRIP = 3


def speed_up_depthwise(network: nn.Module) -> None:
    """Change how the gradients of `network` are computed, but not their values or its weights' names."""
    for layer in network.modules():
        if type(layer) is not nn.Conv2d or isinstance(layer.padding, str) or layer.padding_mode != "zeros":
            continue
        if layer.groups == layer.in_channels == layer.out_channels > 1 and layer.dilation == (1, 1):
            layer.__class__ = _Depthwise


class _Depthwise(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if self.kernel_size[1] <= STRIP <= min(x.shape[2:]):
            return super().forward(x)
        return _InStrips.apply(x, self.weight, self.bias, self.stride, self.padding)  # type: ignore[no-any-return]


class _InStrips(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, stride: Any, padding: Any) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride, ctx.padding = stride, padding
        return conv2d(x, weight, bias, stride, padding, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        (rows, columns), (channels, _, _, width) = ctx.padding, weight.shape

        def backward(x: Tensor, weight: Tensor, padding: tuple[int, int], wanted: int) -> Any:
            mask = [wanted == 0, wanted == 1, False]
            return torch.ops.aten.convolution_backward(
                gradient, x, weight, None, ctx.stride, padding, (1, 1), False, (0, 0), channels, mask
            )[wanted]

        strips = []
        for left in range(0, width, STRIP):
            right = min(left + STRIP, width)
            seen = pad(x, (columns - left, columns - (width - right), rows, rows))  # negative padding crops
            strips.append(backward(seen, weight[..., left:right], (0, 0), 1))
        bias_gradient = gradient.sum((0, 2, 3)) if ctx.needs_input_grad[2] else None
        return backward(x, weight, ctx.padding, 0), torch.cat(strips, dim=3), bias_gradient, None, None
