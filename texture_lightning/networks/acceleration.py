"""The one step that swaps stock layers for the forms that suit a device."""

import torch
from timm.layers import Attention
from torch import Tensor, nn

from texture_lightning.hardware import float_precision, inference_precision, keep_float32_exact
from texture_lightning.networks.backbone import Backbone
from texture_lightning.networks.encoder import Encoder
from texture_lightning.networks.folding import fold_batch_norms
from texture_lightning.networks.int8 import Int8Forward, suits_int8

_MAX_UNFUSED_PATCHES = 1024


def accelerate(encoder: Encoder, precision: str) -> None:
    """Prepare an encoder, on the device where it will run, for training or inference.

    It may be called again, with any precision. The state dict stays as it is, and the encoder can
    still be copied, pickled and loaded into. Other devices than a CPU keep the stock layers.
    """
    backbone, device = encoder.backbone, encoder.backbone.mean.device
    keep_float32_exact(device)
    if device.type == "cpu":
        _fold(backbone)
        # In bfloat16, two matrix products are three times faster than the fused kernel.
        unfused = float_precision(device, precision) == "bf16-mixed"
    else:
        # The fused kernel's gradients differ from run to run.
        unfused = encoder.learns and torch.are_deterministic_algorithms_enabled()
    rows, columns = backbone.layout.grid or (0, 0)
    unfused &= 0 < rows * columns <= _MAX_UNFUSED_PATCHES  # it holds every pair of patches
    for layer in backbone.modules():
        if type(layer) is Attention:
            layer.fused_attn = not unfused  # type: ignore[misc]
    for index, block in enumerate(int8_blocks(backbone, precision).values()):
        if "forward" not in vars(block):
            block.forward = Int8Forward(block, first=index == 0)


def int8_blocks(backbone: Backbone, precision: str) -> dict[str, nn.Module]:
    """Return the layers, by name, that run in int8 under `precision` on the backbone's device."""
    if not precision == inference_precision(backbone.mean.device) == "int8":
        return {}
    layers = backbone.layers(backbone.blocks)
    return {name: layer for name, layer in layers.items() if suits_int8(layer)}


def _fold(backbone: Backbone) -> None:
    if not backbone.folded and any(isinstance(m, nn.BatchNorm2d) for m in backbone.modules()):
        modes = {layer: layer.training for layer in backbone.modules()}
        fold_batch_norms(backbone.eval(), lambda: _every_output(backbone))
        for layer, mode in modes.items():
            layer.training = mode
        backbone.folded = True


def _every_output(backbone: Backbone) -> list[Tensor]:
    outputs = [backbone.normalise(backbone.blank_tile().requires_grad_())]
    for steps in (*backbone.blocks, backbone.cut.tail):
        outputs.append(backbone.run(steps, outputs[-1]))
    return outputs
