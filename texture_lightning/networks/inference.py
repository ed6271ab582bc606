"""The one way that an encoder is run outside training."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from texture_lightning.hardware import autocast
from texture_lightning.networks.acceleration import accelerate
from texture_lightning.networks.encoder import Encoder

# A processor is fastest while a batch's activations fit in its cache; a GPU wants to be filled.
_CPU_BATCH_PIXELS, _ACCELERATOR_BATCH_PIXELS = 16 * 224**2, 128 * 224**2


@torch.no_grad()
def encode(
    encoder: Encoder, tiles: Sequence[np.ndarray], precision: str, last_layer: bool = False
) -> list[np.ndarray]:
    """Return the features of same-sized tiles and, on request, the backbone's last layer too."""
    device, was_training = encoder.backbone.mean.device, encoder.training
    accelerate(encoder.eval(), precision)
    with autocast(device, precision):
        outputs = [
            encoder.with_last_layer(batch) if last_layer else (encoder(batch),)
            for batch in batches(tiles, device)
        ]
    encoder.train(was_training)
    return [torch.cat(parts).cpu().numpy() for parts in zip(*outputs, strict=True)]


def batches(tiles: Sequence[np.ndarray], device: torch.device) -> Iterator[Tensor]:
    """Stack tiles into batches of the size that suits `device`."""
    pixels = _CPU_BATCH_PIXELS if device.type == "cpu" else _ACCELERATOR_BATCH_PIXELS
    size = max(1, pixels // (tiles[0].shape[0] * tiles[0].shape[1]))
    for start in range(0, len(tiles), size):
        yield torch.from_numpy(np.stack(tiles[start : start + size])).to(device)
