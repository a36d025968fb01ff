"""Convolutions on [batch, height, width, channel] whose second derivative is as cheap as their first.

Both regularisers differentiate a gradient. PyTorch does that through a convolution with a kernel as large as
the image, which is slow. But a convolution's gradient is the transposed convolution and the other way round,
so one function that calls itself needs only the ordinary kernels.
"""

from typing import Any, NamedTuple, cast

import torch
from torch import Tensor


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: int = 1,
    padding: int = 0,
    transposed: bool = False,
    groups: int = 1,
) -> Tensor:
    """`x` correlated with `weight` [out, k, k, in], or if `transposed` spread by `weight` [in, k, k, out].

    The stride must leave no row of `x` unused. A gradient taken with `create_graph` reaches `x` only: the
    regularisers ask for no more, and autograd does not tell a function which gradients will be thrown away.
    """
    return cast(Tensor, _Convolve.apply(x, weight, bias, _Layout(stride, padding, transposed, groups)))


class _Layout(NamedTuple):
    stride: int
    padding: int
    transposed: bool
    groups: int

    def arguments(self) -> tuple[list[int], list[int], list[int], bool, list[int], int]:
        """As ATen takes them, with dilation and output padding."""
        return [self.stride] * 2, [self.padding] * 2, [1, 1], self.transposed, [0, 0], self.groups


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, layout: _Layout) -> Tensor:
        ctx.layout = layout
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        y = torch.convolution(_nchw(x), _nchw(weight), bias, *layout.arguments())
        return _nhwc(y).detach()  # no longer a view in autograd's eyes, so it may be changed in place

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        layout: _Layout = ctx.layout
        dx = dweight = dbias = None
        if ctx.needs_input_grad[0]:
            dx = _Convolve.apply(dy, weight, None, layout._replace(transposed=not layout.transposed))
        if ctx.needs_input_grad[1] and not torch.is_grad_enabled():
            _, dweight, _ = torch.ops.aten.convolution_backward(
                _nchw(dy), _nchw(x), _nchw(weight), None, *layout.arguments(), [False, True, False]
            )
            dweight = _nhwc(dweight)
        if ctx.needs_input_grad[2] and not torch.is_grad_enabled():
            dbias = dy.sum((0, 1, 2))
        return dx, dweight, dbias, None


def _nchw(x: Tensor) -> Tensor:
    """PyTorch's order of axes, with the memory left channels-last."""
    return x.contiguous().permute(0, 3, 1, 2)


def _nhwc(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)
