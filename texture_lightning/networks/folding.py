"""Each convolution and its BatchNorm, in the form that a CPU runs fastest.

With fixed statistics, BatchNorm can scale the kernel and not its output, which saves a pass over
every activation, forwards and backwards. Small maps have fewer activations than weights, so they
keep their BatchNorm. Parameters and their names stay as they are, and a GPU runs the stock layers.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn import functional as F

from texture_lightning.networks.graph import count_uses
from texture_lightning.networks.kernels import InPlaceReLU6, StridedDepthwise, convolve_as_product

_SMALL_MAP = 64  # positions


@torch.inference_mode(False)
@torch.enable_grad()
def fold_batch_norms(model: nn.Module, run: Callable[[], list[Tensor]]) -> None:
    """Fold each BatchNorm into the convolution that feeds it and nothing else.

    Args:
        model: A module in eval mode.
        run: Runs it on an input that requires gradients, and returns every output that is used.
    """
    sources: dict[Any, nn.Module] = {}
    pairs: list[tuple[Any, Any, Any, int]] = []

    def after_convolution(convolution: nn.Module, _: object, output: Tensor) -> None:
        sources[output.grad_fn] = convolution

    def before_norm(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        node = inputs[0].grad_fn
        pairs.append((sources.get(node), norm, node, inputs[0][0, 0].numel()))

    hooks = []
    for layer in model.modules():
        if type(layer) is nn.Conv2d and layer.bias is None and layer.padding_mode == "zeros":
            hooks.append(layer.register_forward_hook(after_convolution))
        elif type(layer) in (nn.BatchNorm2d, BatchNormAct2d) and layer.affine:
            hooks.append(layer.register_forward_pre_hook(before_norm))
    uses = count_uses(run())
    for hook in hooks:
        hook.remove()
    calls = Counter([*sources.values(), *(norm for _, norm, _, _ in pairs)])
    for convolution, norm, node, positions in pairs:
        if not uses[node] == calls[convolution] == calls[norm] == 1:
            continue
        plain = convolution.groups == 1 and convolution.dilation == (1, 1)
        if plain and positions <= _SMALL_MAP and not isinstance(convolution.padding, str):
            convolution.forward = partial(_multiply, convolution)
        else:
            convolution.forward = partial(_convolve, convolution, norm)
            norm.forward = partial(_activate, norm)


def _multiply(convolution: nn.Conv2d, x: Tensor) -> Tensor:
    # In float32, oneDNN's convolution is faster than the product even on a small map.
    in_16_bits = x.is_cpu and torch.is_autocast_enabled("cpu")
    return (convolve_as_product if in_16_bits else nn.Conv2d.forward)(convolution, x)


def _convolve(convolution: Any, norm: Any, x: Tensor) -> Tensor:
    weight, bias = convolution.weight, None
    if x.is_cpu and not norm.training:
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = weight * gain[:, None, None, None], norm.bias - norm.running_mean * gain
    geometry = convolution.stride, convolution.padding, convolution.dilation, convolution.groups
    if x.requires_grad and x.is_cpu and convolution.groups > 1 and max(convolution.stride) > 1:
        return StridedDepthwise.apply(x, weight, bias, *geometry)
    return F.conv2d(x, weight, bias, *geometry)


def _activate(norm: nn.Module, x: Tensor) -> Tensor:
    if norm.training or not x.is_cpu:
        return type(norm).forward(norm, x)
    if not isinstance(norm, BatchNormAct2d):
        return x
    return InPlaceReLU6.apply(x) if x.requires_grad and type(norm.act) is nn.ReLU6 else norm.act(x)
