"""Maps an image of any size through overlapping windows, in time linear in its area."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from texture_lightning.data.labelled_views import mirrored_to
from texture_lightning.networks.pixel_network import PixelNetwork

_MIN_OVERLAP = 1 / 14  # of a window


def window_spans(length: int, window: int) -> list[tuple[slice, np.ndarray]]:
    """Cover an axis with evenly spaced windows, each with a weight for every pixel in it.

    Weights fall linearly towards a window's ends, and add up to 1 at every pixel.
    """
    if length <= window:
        return [(slice(0, length), np.ones(length, np.float32))]
    count = 1 + math.ceil((length - window) / (window - round(window * _MIN_OVERLAP)))
    starts = np.linspace(0, length - window, count).round().astype(int).tolist()
    spans = [slice(start, start + window) for start in starts]
    tent = np.minimum(np.arange(window), np.arange(window)[::-1]).astype(np.float32) + 0.5
    total = np.zeros(length, np.float32)
    for span in spans:
        total[span] += tent
    return [(span, tent / total[span]) for span in spans]


def as_window(pixels: np.ndarray, network: PixelNetwork) -> torch.Tensor:
    """Make a batch of one window on the network's device, mirroring pixels that don't fill it."""
    window = mirrored_to(pixels, network.window)
    return torch.from_numpy(window)[None].to(network.head.mean.device)


def logit_bands(network: PixelNetwork, image: np.ndarray, precision: str) -> Iterator[np.ndarray]:
    """Yield blended (rows, columns, classes) logits from the top down, a band of rows at a time.

    Args:
        network: In evaluation mode.
        image: uint8, (height, width) or (height, width, 1 or 3).
        precision: As `hardware.autocast` takes it.
    """
    network.accelerate(precision)
    height, width = image.shape[:2]
    down, across = window_spans(height, network.window), window_spans(width, network.window)
    ends = [rows.start for rows, _ in down[1:]] + [height]
    unfinished = np.zeros((0, width, network.head.n_classes), np.float32)

    def logits_of(pixels: np.ndarray) -> np.ndarray:
        logits = network(as_window(pixels, network))[0].movedim(0, 2)
        return logits[: pixels.shape[0], : pixels.shape[1]].float().cpu().numpy()

    for (rows, row_weights), end in zip(down, ends, strict=True):
        band = np.pad(unfinished, [(0, len(row_weights) - len(unfinished)), (0, 0), (0, 0)])
        found = network.each(logits_of, [image[rows, columns] for columns, _ in across], precision)
        for (columns, column_weights), logits in zip(across, found, strict=True):
            band[:, columns] += np.outer(row_weights, column_weights)[..., None] * logits
        finished, unfinished = np.split(band, [end - rows.start])
        yield finished


def map_classes(network: PixelNetwork, image: np.ndarray, precision: str) -> np.ndarray:
    """Return each pixel's class index, as (height, width) uint8. See `logit_bands`."""
    bands = logit_bands(network, image, precision)
    return np.concatenate([band.argmax(2).astype(np.uint8) for band in bands])
