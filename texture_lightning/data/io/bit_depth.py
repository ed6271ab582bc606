"""Bringing samples of any type to 8 bits."""

from collections.abc import Iterator

import numpy as np

_CAMERA_BITS = (8, 10, 12, 14, 16)
_MIN_LEVELS = 8
_STRIP_SAMPLES = 1 << 22


def strips(height: int, row_samples: int) -> Iterator[slice]:
    """Cut rows into strips, so that work on a mosaic needs no second copy of it."""
    step = max(1, _STRIP_SAMPLES // row_samples)
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def to_8_bits(samples: np.ndarray) -> np.ndarray:
    """Map an image's nominal range to 0..255, so that brightness is comparable between files.

    The range is 0..1 for fractions, and otherwise that of the smallest camera depth that holds the
    samples. An image that fits neither, or would be left nearly flat, is stretched from its least
    to its greatest value. Samples that aren't finite become black or white.
    """
    if samples.dtype == np.uint8:
        return samples
    parts = list(strips(len(samples), samples[0].size))
    offset, gain = _linear_map(samples, parts)
    pixels = np.empty(samples.shape, np.uint8)
    for part in parts:
        levels = (samples[part].astype(np.float64) - offset) * gain
        pixels[part] = np.fmin(np.fmax(levels, 0), 255)  # unlike clip, these drop NaN
    return pixels


def _linear_map(samples: np.ndarray, parts: list[slice]) -> tuple[float, float]:
    """Return the offset and gain that give each sample's 8-bit level, once rounded down."""
    low, high = np.inf, -np.inf
    for part in parts:
        values = samples[part]
        if values.dtype.kind == "f":
            values = values[np.isfinite(values)]
        if values.size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
    if low > high:
        return 0.0, 1.0

    if 255 < high < 2**16 and low >= 0 and _is_widened(samples, parts):
        return 0.0, 1 / 256
    if high <= 1:
        offset, gain = -0.5 / 255, 255.0
    else:
        bits = next((bits for bits in _CAMERA_BITS if high < 2**bits), _CAMERA_BITS[-1])
        offset, gain = -0.5 if bits == 8 else 0.0, 2.0 ** (8 - bits)
    is_8_bit = samples.dtype.kind != "f" and high < 256
    keeps_contrast = is_8_bit or (high - low) * gain >= _MIN_LEVELS
    if low == high or (low >= 0 and high < 2**16 and keeps_contrast):
        return offset, gain
    gain = 255 / (high - low)
    return low - 0.5 / gain, gain


def _is_widened(samples: np.ndarray, parts: list[slice]) -> bool:
    """Tell whether 8-bit data was scaled to 16 bits. However dark, it then isn't 12-bit data."""
    return samples.dtype.kind in "ui" and any(
        not any((samples[part] % factor).any() for part in parts) for factor in (256, 257)
    )
