"""Random views of an image together with its mask, as another session might have imaged it."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from texture_lightning.data import degradation

# A mask holds each pixel's class index, or one of these. Excluded pixels aren't specimen.
UNLABELLED, EXCLUDED = -1, -2
# Wider than for whole tiles: a head that reads single pixels would otherwise learn their grey.
_MAX_CONTRAST, _MAX_BRIGHTNESS = 2, 25
_MAX_BLUR = 1.6


def labelled_views(
    image: np.ndarray, mask: np.ndarray, side: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield endless square windows around labelled pixels, each with its labels.

    All are turned, mirrored and zoomed at random, and every other one is degraded. Labels are
    `EXCLUDED` wherever the mask gives no class.
    """
    row_counts, mask = (mask >= 0).sum(1), mask.astype(np.int16)
    for is_degraded in itertools.cycle(rng.permutation([False, True])):
        row, column = _labelled_pixel(mask, row_counts, rng)
        zoom, angle = degradation.MAX_ZOOM ** rng.uniform(-1, 1), rng.uniform(0, 2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        turn = zoom * np.array([[cos, -sin], [sin, cos]]) * [1, rng.choice([-1, 1])]
        # The window is moved off the pixel, as far as keeps the pixel in view, to show less mirror.
        margin = np.minimum(side / 2 / zoom, np.array(mask.shape[::-1]) / 2)
        centre = np.clip([column, row], margin, mask.shape[::-1] - margin)
        offset = np.clip(turn @ ([column, row] - centre), 2 - side / 2, side / 2 - 3)
        shift = np.round(side / 2 + offset) - turn @ [column, row]
        warp, size = np.column_stack([turn, shift]), (side, side)
        pixels = cv2.warpAffine(image, warp, size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        labels = cv2.warpAffine(mask, warp, size, None, cv2.INTER_NEAREST, borderValue=EXCLUDED)
        labels[labels == UNLABELLED] = EXCLUDED
        yield _degraded(pixels, rng) if is_degraded else pixels, labels


def labelled_window(
    image: np.ndarray, mask: np.ndarray, side: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return an unchanged window around a random labelled pixel, and the labels that lie in it."""
    pixel = np.array(_labelled_pixel(mask, (mask >= 0).sum(1), rng))
    top, left = np.minimum(pixel - rng.integers(side, size=2), np.array(mask.shape) - side).clip(0)
    place = np.s_[top : top + side, left : left + side]
    return mirrored_to(image[place], side), mask[place]


def mirrored_to(pixels: np.ndarray, side: int) -> np.ndarray:
    """Return a (side, side, channels) window, mirroring pixels that don't fill it."""
    pixels = np.atleast_3d(pixels)
    missing = [(0, side - length) for length in pixels.shape[:2]]
    return np.pad(pixels, [*missing, (0, 0)], mode="symmetric")


def _labelled_pixel(
    mask: np.ndarray, row_counts: np.ndarray, rng: np.random.Generator
) -> tuple[int, int]:
    row = rng.choice(len(mask), p=row_counts / row_counts.sum())
    return row, int(rng.choice(np.flatnonzero(mask[row] >= 0)))


def _degraded(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gamma, contrast = np.power([degradation.MAX_GAMMA, _MAX_CONTRAST], rng.uniform(-1, 1, 2))
    view = degradation.blurred(pixels.astype(np.float32), rng.uniform(0, _MAX_BLUR))
    view = degradation.with_contrast(degradation.with_gamma(view, gamma), contrast)
    view += rng.uniform(-_MAX_BRIGHTNESS, _MAX_BRIGHTNESS)
    view = degradation.with_noise(view, rng.uniform(0, degradation.MAX_NOISE), rng)
    return degradation.to_bytes(view)
