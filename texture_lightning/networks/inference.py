"""The one way that an encoder is run outside training."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from texture_lightning.data.cache import content_key
from texture_lightning.hardware import autocast, float_precision
from texture_lightning.networks.acceleration import accelerate, int8_blocks
from texture_lightning.networks.encoder import Encoder

# A processor is fastest while a batch's activations fit in its cache; a GPU wants to be filled.
_CPU_BATCH_PIXELS, _ACCELERATOR_BATCH_PIXELS = 16 * 224**2, 128 * 224**2


def encode(
    encoder: Encoder, tiles: Sequence[np.ndarray], precision: str, last_layer: bool = False
) -> list[np.ndarray]:
    """Return the features of same-sized tiles and, on request, the backbone's last layer too."""
    run = encoder.with_last_layer if last_layer else lambda batch: (encoder(batch),)
    return infer(encoder, run, tiles, precision)


def infer(
    encoder: Encoder,
    run: Callable[[Tensor], Sequence[Tensor]],
    tiles: Sequence[np.ndarray],
    precision: str,
) -> list[np.ndarray]:
    """Return each output of `run` for all tiles, with the encoder accelerated and evaluating."""
    device, was_training = encoder.backbone.mean.device, encoder.training
    accelerate(encoder.eval(), precision)

    def step(batch: Tensor) -> Sequence[Tensor]:
        with torch.no_grad(), autocast(device, precision):
            return run(batch)

    try:
        if int8_blocks(encoder.backbone, precision):
            # Alone, a tile stays in its core's cache, and is rounded the same way in any company.
            outputs = on_each_core(step, (torch.from_numpy(tile[None].copy()) for tile in tiles))
        else:
            outputs = [step(batch) for batch in batches(tiles, device)]
    finally:
        encoder.train(was_training)
    return [torch.cat(parts).cpu().numpy() for parts in zip(*outputs, strict=True)]


def batches(tiles: Sequence[np.ndarray], device: torch.device) -> Iterator[Tensor]:
    """Stack tiles into batches of the size that suits `device`."""
    pixels = _CPU_BATCH_PIXELS if device.type == "cpu" else _ACCELERATOR_BATCH_PIXELS
    size = max(1, pixels // (tiles[0].shape[0] * tiles[0].shape[1]))
    for start in range(0, len(tiles), size):
        yield torch.from_numpy(np.stack(tiles[start : start + size])).to(device)


def encoder_key(encoder: Encoder, precision: str) -> str:
    """Return a hash of all that `encode` depends on: weights, layout, pooling and arithmetic."""
    return encoder_keys(encoder, precision)[0]


def encoder_keys(encoder: Encoder, precision: str) -> tuple[str, str]:
    """Return `encoder_key`, and that of the last layer alone, which `last` pooling shares."""
    backbone, pooling, device = encoder.backbone, encoder.pooling, encoder.backbone.mean.device
    arithmetic = float_precision(device, precision), list(int8_blocks(backbone, precision))
    last = content_key(_digest(backbone), backbone.layout, arithmetic, device.type)
    return content_key(last, pooling.taps, _digest(pooling)) if pooling.taps else last, last


def _digest(module: nn.Module) -> str:
    state = module.state_dict()
    return content_key(repr(module), *(tensor.cpu().numpy() for tensor in state.values()))


def on_each_core[T](step: Callable[[Any], T], inputs: Iterable[Any]) -> list[T]:
    """Run `step` on each input, on as many single-threaded workers as torch has threads."""
    cores = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(step, inputs))
    finally:
        torch.set_num_threads(cores)  # the workers' setting is also the default of later threads
