"""Where in a tile the evidence for an output lies."""

import torch
from torch import Tensor
from torch.nn import functional as F

from texture_lightning.networks.texture_network import TextureNetwork

_SIDE = 28


@torch.enable_grad()
def evidence(network: TextureNetwork, tiles: Tensor, direction: Tensor) -> Tensor:
    """Return (n, 28, 28) maps of how much each place pushes the outputs along `direction`.

    This is HiResCAM, Grad-CAM without the averaging of gradients, summed over the taps.
    """
    encoder = network.encoder
    backbone, activations = encoder.backbone, []
    # A transformer's last layer is its class token, which only earlier patches can reach.
    taps = encoder.pooling.taps or backbone.taps[-2:]
    hooks = [
        backbone.blocks[tap].register_forward_hook(lambda _, __, output: activations.append(output))
        for tap in taps
    ]
    try:
        push = (network(tiles.float().requires_grad_()) * direction).sum()
    finally:
        for hook in hooks:
            hook.remove()
    total = torch.zeros(len(tiles), 1, _SIDE, _SIDE, device=tiles.device)
    for activation, gradient in zip(
        activations, torch.autograd.grad(push, activations), strict=True
    ):
        local = backbone.as_map(activation.detach() * gradient).float().sum(dim=1, keepdim=True)
        total += F.interpolate(local, (_SIDE, _SIDE), mode="bilinear") * local[0].numel()
    return total[:, 0]
