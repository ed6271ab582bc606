"""Where in a tile the evidence for an output lies."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from texture_lightning.networks.encoder import Encoder

_SIDE = 28


@torch.enable_grad()
def evidence(
    encoder: Encoder, head: Callable[[Tensor], Tensor], tiles: Tensor, direction: Tensor
) -> Tensor:
    """Return (n, 28, 28) maps of how much each place pushes the outputs along `direction`.

    This is HiResCAM, Grad-CAM without the averaging of gradients, summed over the taps.
    """
    backbone = encoder.backbone
    features, outputs = encoder.with_activations(tiles.float().requires_grad_())
    # A transformer's last layer is its class token, which only earlier patches can reach.
    activations = [outputs[tap] for tap in encoder.pooling.taps or backbone.taps[-2:]]
    push = (head(features) * direction).sum()
    total = torch.zeros(len(tiles), 1, _SIDE, _SIDE, device=tiles.device)
    for activation, gradient in zip(
        activations, torch.autograd.grad(push, activations), strict=True
    ):
        local = backbone.as_map(activation.detach() * gradient).float().sum(dim=1, keepdim=True)
        total += F.interpolate(local, (_SIDE, _SIDE), mode="bilinear") * local[0].numel()
    return total[:, 0]
