"""The whole model: an encoder, a linear head, and what calibrates it."""

import torch
from torch import Tensor, nn

from texture_lightning.hardware import autocast
from texture_lightning.networks.encoder import Encoder

FAMILIAR_AXES = 128


class Head(nn.Module):
    """Standardises features and maps them to logits, or to a number on the modelled scale.

    Attributes:
        centre: Feature means.
        scale: Feature deviations.
        target_centre: The mean of a numeric target, so that training sees unit-sized values.
        target_scale: Its deviation. For classes, the factor that calibrates the logits.
        margin: Half the width of a number's 95% prediction interval.
        familiar_centre: The mean of the reference micrographs' standardised features.
        familiar_axes: Directions in which those vary, each scaled by how much it is forgiven.
        familiar_limit: The distance beyond which a micrograph is unfamiliar.
    """

    centre: Tensor
    scale: Tensor
    target_centre: Tensor
    target_scale: Tensor
    margin: Tensor
    familiar_centre: Tensor
    familiar_axes: Tensor
    familiar_limit: Tensor

    def __init__(self, width: int, n_outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, n_outputs)
        buffers = {
            "centre": torch.zeros(width),
            "scale": torch.ones(width),
            "target_centre": torch.tensor(0.0),
            "target_scale": torch.tensor(1.0),
            "margin": torch.tensor(torch.nan),
            "familiar_centre": torch.zeros(width),
            "familiar_axes": torch.zeros(FAMILIAR_AXES, width),
            "familiar_limit": torch.tensor(torch.inf),
        }
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.centre) / self.scale

    def raw(self, features: Tensor) -> Tensor:
        """Return what the loss sees: uncalibrated logits, or a standardised number."""
        with autocast(features.device, "32-true"):
            return self.linear(self.standardise(features))

    def calibrated(self, raw: Tensor) -> Tensor:
        return raw * self.target_scale + self.target_centre

    def forward(self, features: Tensor) -> Tensor:
        return self.calibrated(self.raw(features))

    @torch.no_grad()
    def assign(self, **values: object) -> None:
        """Overwrite parameters and buffers, named as in the state dict without `linear.`."""
        for name, value in values.items():
            owner = self.linear if name in ("weight", "bias") else self
            getattr(owner, name).copy_(torch.as_tensor(value, dtype=torch.float32))


class TextureNetwork(nn.Module):
    """Maps (n, height, width, channels) grey levels to calibrated logits or numbers."""

    def __init__(self, encoder: Encoder, n_outputs: int) -> None:
        super().__init__()
        self.encoder, self.head = encoder, Head(encoder.pooling.width, n_outputs)

    def forward(self, tiles: Tensor) -> Tensor:
        return self.head(self.encoder(tiles))
