"""Features of sampled pixels, from labelled images and from simulated views of them."""

import itertools
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from texture_lightning.console import progress
from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.labelled_views import EXCLUDED, UNLABELLED, labelled_views
from texture_lightning.errors import InputError
from texture_lightning.networks.pixel_network import PixelNetwork
from texture_lightning.networks.sliding_window import as_window, window_spans
from texture_lightning.ranks import divide

VIEWS = 128
_VIEW_PIXELS = 600
_WINDOW_PIXELS, _MIN_WINDOW_PIXELS, _PLAIN_PIXELS = 1000, 100, 200_000
_BOUNDARY_ODDS = 3


@dataclass(frozen=True)
class PixelSamples:
    """One row for each sampled pixel.

    Attributes:
        features: (rows, channels), in bfloat16.
        labels: Its class index, or `UNLABELLED`.
        weights: Its weight in the loss, which undoes the sampling's preferences. 0 if unlabelled.
        areas: How many of its image's pixels it stands for. 0 if it is from a simulated view.
        images: The index of its image.
    """

    features: Tensor
    labels: Tensor
    weights: Tensor
    areas: Tensor
    images: Tensor


class _Window(NamedTuple):
    pixels: np.ndarray
    labels: np.ndarray
    share: np.ndarray | None  # of each pixel, where windows overlap; None in a simulated view


def sample_pixels(
    network: PixelNetwork,
    images: Sequence[np.ndarray],
    masks: Sequence[np.ndarray],
    precision: str,
    views: int = VIEWS,
    seed: int = 0,
    cache: Cache | None = None,
    key: str = "",
) -> PixelSamples:
    """Run the network's backbones once, and keep what its head needs to be trained and checked.

    Args:
        network: In evaluation mode.
        images: uint8, (height, width) or (height, width, 1 or 3). Read one at a time.
        masks: Signed (height, width) class indices, `UNLABELLED`, or `EXCLUDED` off the specimen.
        precision: As `hardware.autocast` takes it.
        views: How many turned, zoomed and degraded windows the labelled images share.
        seed: Decides the views and the pixels.
        cache: Keeps each window's features.
        key: Tells the backbones and their arithmetic apart in the cache.
    """
    labelled = [index for index, mask in enumerate(masks) if mask.max() >= 0]
    if not labelled:
        raise InputError("No pixel of the training masks has a class. Label some of each class.")
    network.accelerate(precision)
    side, order = network.window, np.random.default_rng(seed).permutation(labelled)
    view_counts = np.bincount(np.resize(order, views), minlength=len(masks))
    per_window = _PLAIN_PIXELS * side**2 // sum(mask.size for mask in masks)
    per_window = min(max(per_window, _MIN_WINDOW_PIXELS), _WINDOW_PIXELS)

    def features_of(job: tuple[np.ndarray, Tensor]) -> Tensor:
        def compute() -> np.ndarray:
            batch = as_window(job[0], network)
            features = network.features_at(batch, job[1][None].to(batch.device))[0]
            return features.bfloat16().view(torch.int16).cpu().numpy()  # NumPy has no bfloat16

        bits = (
            cache.fetch(content_key(key, job[0], job[1].numpy()), compute) if cache else compute()
        )
        return torch.tensor(bits).view(torch.bfloat16)

    def sample(index: int) -> list[Tensor]:
        image, mask = images[index], masks[index]
        # An image's draws don't depend on the others, so folds share them through the cache.
        rng = np.random.default_rng([seed, zlib.crc32(np.ascontiguousarray(image).data)])
        simulated = itertools.islice(labelled_views(image, mask, side, rng), view_counts[index])
        windows = _plain_windows(image, mask, side), (_Window(*view, None) for view in simulated)
        jobs, rows = [], []
        for window in itertools.chain(*windows):
            if window.labels.max() > EXCLUDED:
                pixels, *row = _draw(
                    window, _VIEW_PIXELS if window.share is None else per_window, rng
                )
                jobs.append((window.pixels, pixels))
                rows.append(row)
        labels, weights, areas = map(torch.cat, zip(*rows, strict=True))
        features = torch.cat(network.each(features_of, jobs, precision))
        return [features, labels, weights, areas, torch.full_like(labels, index)]

    found = divide(range(len(masks)), lambda own: [sample(i) for i in progress(own, "Sampling")])
    return PixelSamples(*map(torch.cat, zip(*found, strict=True)))


def _plain_windows(image: np.ndarray, mask: np.ndarray, side: int) -> Iterator[_Window]:
    spans = (window_spans(length, side) for length in mask.shape)
    for (rows, down), (columns, across) in itertools.product(*spans):
        yield _Window(image[rows, columns], mask[rows, columns], np.outer(down, across))


def _draw(window: _Window, count: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
    """Draw pixels, favouring rare classes and boundaries; return places, labels, weights, areas."""
    places = np.flatnonzero(window.labels > EXCLUDED)
    strata = window.labels.ravel()[places].astype(np.int64) - UNLABELLED
    grid, kernel = window.labels.astype(np.int16), np.ones((5, 5), np.uint8)
    lowest = cv2.erode(np.where(grid < 0, grid.max(), grid), kernel)
    on_boundary = (cv2.dilate(grid, kernel) != lowest) & (grid >= 0)
    odds = np.where(on_boundary.ravel()[places], _BOUNDARY_ODDS, 1)
    chances = odds / np.sqrt(np.bincount(strata)[strata])
    chances /= chances.sum()
    drawn = rng.choice(len(places), min(count, len(places)), p=chances)
    labels, areas = strata[drawn] + UNLABELLED, 1 / (len(drawn) * chances[drawn])
    # Every window counts alike, or a whole mask would drown the strokes on other images.
    weights = areas * (labels >= 0)
    weights *= np.count_nonzero(weights) / (weights.sum() or 1)
    areas *= 0 if window.share is None else window.share.ravel()[places[drawn]]
    pixels = np.column_stack(np.unravel_index(places[drawn], grid.shape))
    parts = pixels, labels, weights.astype(np.float32), areas.astype(np.float32)
    return tuple(map(torch.from_numpy, parts))
