"""Frozen transformer blocks with their four matrix products in 8-bit integers, on oneDNN."""

from typing import Any

import torch
from timm.layers import Attention, Mlp
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional as F

from texture_lightning.hardware import autocast, int8_enabled

# Without VNNI, pairs of products are summed in 16 bits, and 2 * 255 * 63 just fits.
_MAX_WEIGHT, _MAX_INPUT, _ZERO = 63, 127, 128
_TINY = 1e-20


def suits_int8(block: Any) -> bool:
    """Tell whether a layer is a frozen transformer block of the plain kind."""
    if not (type(block) is Block and type(block.attn) is Attention and type(block.mlp) is Mlp):
        return False
    attention, mlp = block.attn, block.mlp
    extras = attention.q_norm, attention.k_norm, attention.norm, mlp.norm
    return (
        all(type(layer) is nn.Identity for layer in extras)
        and getattr(attention, "gate", None) is None
        and not any(parameter.requires_grad for parameter in block.parameters())
    )


class Int8Linear:
    """A linear layer, with one scale for each output's weights and one for each token.

    Args:
        linear: The layer, whose bias is read on each call.
        centred: Whether each tile's mean token goes through the float weights, and only the
            differences from it are rounded.
    """

    def __init__(self, linear: nn.Linear, centred: bool) -> None:
        self.linear, self.centred, weight = linear, centred, linear.weight.detach()
        self.scales = weight.abs().amax(dim=1).clamp_min(_TINY) / _MAX_WEIGHT
        levels = (weight / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(levels, None)
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        """Return the output for (tiles, tokens, channels) float32 values, overwriting those."""
        offset = self.linear.bias
        if self.centred:
            mean = x.mean(dim=1, keepdim=True)
            x -= mean
            with autocast(x.device, "32-true"):
                offset = self.linear(mean)
        reach = torch.maximum(x.amax(dim=2, keepdim=True), x.amin(dim=2, keepdim=True).neg_())
        step = reach.clamp_min_(_TINY).div_(_MAX_INPUT)
        # oneDNN is fast on unsigned inputs only, but torch converts floats to uint8 slowly.
        levels = x.div_(step).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(_ZERO)
        weights = self.packed, self.scales, self.zero_points
        sums = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return sums.mul_(step) if offset is None else torch.addcmul(offset, sums, step, out=sums)


class Int8Forward:
    """A block's `forward`: in int8 under `autocast(device, "int8")`, and otherwise the stock one.

    The rounded weights are made on first use, and again whenever the float ones have changed.

    Args:
        block: One that `suits_int8`.
        first: Whether it is the first block. There the tokens of a tile differ little, above all at
            low contrast, so centring them halves the error of the whole network.
    """

    def __init__(self, block: Any, first: bool) -> None:
        self.block, self.first = block, first
        self._rounded: tuple[object, list[Int8Linear]] = None, []

    def __reduce__(self) -> tuple[type, tuple[nn.Module, bool]]:
        return Int8Forward, (self.block, self.first)  # packed weights can't be copied

    def __call__(self, x: Tensor, **options: Any) -> Tensor:
        block = self.block
        learns = x.requires_grad or block.mlp.fc1.weight.requires_grad
        if learns or options or not (x.is_cpu and int8_enabled.get()):
            return Block.forward(block, x, **options)
        qkv, project, widen, narrow = self._linears()
        x = x.float()
        heads = qkv(block.norm1(x)).unflatten(2, (3, block.attn.num_heads, -1))
        heads = heads.permute(2, 0, 3, 1, 4)
        if block.attn.fused_attn:
            mixed = F.scaled_dot_product_attention(*heads)
        else:  # which `accelerate` chooses for bfloat16
            query, key, value = heads.to(torch.bfloat16, memory_format=torch.contiguous_format)
            mixed = (query.mul_(block.attn.scale) @ key.mT).softmax(dim=-1) @ value
        x = block.ls1(project(mixed.transpose(1, 2).flatten(2).float())).add_(x)
        return block.ls2(narrow(block.mlp.act(widen(block.norm2(x))))).add_(x)

    def _linears(self) -> list[Int8Linear]:
        attention, mlp = self.block.attn, self.block.mlp
        layers = attention.qkv, attention.proj, mlp.fc1, mlp.fc2
        stamp = [(layer.weight.data_ptr(), layer.weight._version) for layer in layers]
        if stamp != self._rounded[0]:
            self._rounded = stamp, [Int8Linear(layer, self.first) for layer in layers]
        return self._rounded[1]
