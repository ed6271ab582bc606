"""BatchNorm with fixed statistics, computed inside the convolution before it.

Scaling a kernel costs next to nothing, while scaling its output is a pass over every activation,
forwards and backwards. Parameters and their names stay as they are.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn import functional as F

from texture_lightning.networks.depthwise import StridedDepthwise


@torch.no_grad()
def fold_batch_norms(model: nn.Module, probe: Callable[[], Tensor]) -> None:
    """Fold every pair that `probe`, a run of the model in eval mode, shows to be adjacent."""
    latest: list[tuple[nn.Module, Tensor]] = []
    pairs: list[tuple[Any, Any]] = []

    def after_convolution(convolution: nn.Module, _: object, output: Tensor) -> None:
        latest[:] = [(convolution, output)]

    def before_norm(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        pairs.extend((convolution, norm) for convolution, output in latest if output is inputs[0])

    hooks = []
    for layer in model.modules():
        if type(layer) is nn.Conv2d and layer.bias is None and layer.padding_mode == "zeros":
            hooks.append(layer.register_forward_hook(after_convolution))
        elif type(layer) in (nn.BatchNorm2d, BatchNormAct2d) and layer.affine:
            hooks.append(layer.register_forward_pre_hook(before_norm))
    expected = probe()
    for hook in hooks:
        hook.remove()
    for convolution, norm in pairs:
        convolution.forward = partial(_convolve, convolution, norm)
        norm.forward = partial(_activate, norm)
    # A convolution's output may also feed a shortcut, which folding would change.
    if pairs and (probe() - expected).norm() > 1e-3 * expected.norm():
        for layer in {layer for pair in pairs for layer in pair}:
            del layer.forward


def _convolve(convolution: Any, norm: Any, x: Tensor) -> Tensor:
    weight, bias = convolution.weight, None
    if not norm.training:
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = weight * gain[:, None, None, None], norm.bias - norm.running_mean * gain
    geometry = convolution.stride, convolution.padding, convolution.dilation, convolution.groups
    if x.requires_grad and x.is_cpu and convolution.groups > 1 and max(convolution.stride) > 1:
        return StridedDepthwise.apply(x, weight, bias, *geometry)
    return F.conv2d(x, weight, bias, *geometry)


def _activate(norm: nn.Module, x: Tensor) -> Tensor:
    if norm.training:
        return type(norm).forward(norm, x)
    return norm.act(x) if isinstance(norm, BatchNormAct2d) else x
