"""A faster backward pass for strided depthwise convolutions on a CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


class StridedDepthwise(torch.autograd.Function):
    """`F.conv2d`, with the input's gradient taken as that of a convolution of stride 1.

    oneDNN has no fast kernel for the strided form, which is a third of MobileNetV2's step.
    """

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, *geometry: Any) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry, ctx.has_bias = geometry, bias is not None
        return F.conv2d(x, weight, bias, *geometry)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = (tensor.to(gradient.dtype) for tensor in ctx.saved_tensors)
        stride, padding, dilation, groups = ctx.geometry

        def gradients(output: Tensor, step: tuple[int, int], wanted: list[bool]) -> Any:
            layout = step, padding, dilation, False, (0, 0), groups
            return torch.ops.aten.convolution_backward(
                output, x, weight, [len(weight)], *layout, wanted
            )

        size = [
            side + 2 * pad - gap * (taps - 1)
            for side, pad, gap, taps in zip(
                x.shape[2:], padding, dilation, weight.shape[2:], strict=True
            )
        ]
        spread = gradient.new_zeros(len(x), *size, len(weight)).permute(0, 3, 1, 2)
        spread[:, :, :: stride[0], :: stride[1]] = gradient
        for_input = gradients(spread, (1, 1), [True, False, False])[0]
        _, for_weight, for_bias = gradients(gradient, stride, [False, True, ctx.has_bias])
        return for_input, for_weight, for_bias if ctx.has_bias else None, None, None, None, None
