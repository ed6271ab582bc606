"""The one step that swaps stock layers for the forms that a CPU runs fastest."""

from timm.layers import Attention
from torch import Tensor, nn

from texture_lightning.hardware import float_precision, inference_precision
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
    backbone = encoder.backbone
    if not backbone.mean.is_cpu:
        return
    if not backbone.folded and any(isinstance(m, nn.BatchNorm2d) for m in backbone.modules()):
        modes = {layer: layer.training for layer in backbone.modules()}
        fold_batch_norms(backbone.eval(), lambda: _every_output(backbone))
        for layer, mode in modes.items():
            layer.training = mode
        backbone.folded = True
    # In bfloat16, two matrix products are three times faster than the fused kernel, but they hold
    # every pair of patches in memory.
    rows, columns = backbone.layout.grid or (0, 0)
    in_bfloat16 = float_precision(backbone.mean.device, precision) == "bf16-mixed"
    unfused = in_bfloat16 and 0 < rows * columns <= _MAX_UNFUSED_PATCHES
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


def _every_output(backbone: Backbone) -> list[Tensor]:
    outputs = [backbone.normalise(backbone.blank_tile().requires_grad_())]
    for steps in (*backbone.blocks, backbone.cut.tail):
        outputs.append(backbone.run(steps, outputs[-1]))
    return outputs
