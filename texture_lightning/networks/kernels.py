"""Forms of common layers that train faster on a CPU, with the same values and gradients."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def convolve_as_product(convolution: Any, x: Tensor) -> Tensor:
    """Apply an ungrouped, undilated convolution without bias as one matrix product.

    oneDNN reorders the kernel on every call, which on a small map costs more than the sums.
    """
    rows, columns = convolution.padding
    patches = x.permute(0, 2, 3, 1)
    if rows or columns:
        patches = F.pad(patches, (0, 0, columns, columns, rows, rows))
    (height, width), (down, across) = convolution.kernel_size, convolution.stride
    bottom, right = patches.shape[1] - height + 1, patches.shape[2] - width + 1
    shifts = [
        patches[:, top : top + bottom : down, left : left + right : across]
        for top in range(height)
        for left in range(width)
    ]
    patches = torch.cat(shifts, dim=3) if len(shifts) > 1 else shifts[0].contiguous()
    return F.linear(patches, convolution.weight.permute(0, 2, 3, 1).flatten(1)).permute(0, 3, 1, 2)


class InPlaceReLU6(torch.autograd.Function):
    """ReLU6 whose gradient is read from its output. torch's own keeps a copy of the input."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.mark_dirty(x.clamp_(0, 6))
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.hardtanh_backward(gradient, *ctx.saved_tensors, 0, 6)


class MeanAndDeviation(torch.autograd.Function):
    """Both moments of (n, positions, channels) values in single precision, side by side.

    Autograd would take six passes over single-precision copies for what is one multiply-add.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, epsilon: float) -> Tensor:
        centred = values.to(torch.float32, copy=True)
        mean = centred.mean(dim=1, keepdim=True)
        # Two passes over channels-last memory are several times faster than `torch.std_mean`.
        deviation = (centred.sub_(mean).square_().mean(dim=1, keepdim=True) + epsilon).sqrt()
        if ctx.needs_input_grad[0]:
            # A copy, since the next block may overwrite its input.
            ctx.save_for_backward(values - mean.to(values.dtype), mean, deviation)
        return torch.cat([mean[:, 0], deviation[:, 0]], dim=1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        centred, mean, deviation = ctx.saved_tensors
        for_mean, for_deviation = (gradient[:, None] / centred.shape[1]).chunk(2, dim=2)
        slope = for_deviation / deviation
        offset = for_mean + slope * (mean.to(centred) - mean)  # makes up for the rounded mean
        return torch.addcmul(offset.to(centred), centred, slope.to(centred)), None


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
