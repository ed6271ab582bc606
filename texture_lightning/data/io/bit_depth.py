"""Bringing samples of any type to 8 bits, by a range that stray pixels don't move."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

Range = tuple[float, float]
"""The start of the darkest 8-bit level and the end of the brightest, as sample values."""

CAMERA_BITS = (8, 10, 12, 14, 16)
_FRACTIONS = (-0.5 / 255, 255.5 / 255)
_STRAY_SHARE = 0.001  # at each end
_TAIL_SHARE = 0.005  # at each end of the bulk
_OVERSHOOT = 0.05  # of a range, as filtering leaves in floats
_MIN_BULK_LEVELS = 40
_LOST_LEVELS = 4
_DARK_LEVELS = 16
_MAX_JUDGED = 1 << 18
_STRIP_SAMPLES = 1 << 22


class Levels(NamedTuple):
    """Where an image's samples lie.

    Attributes:
        low: The least sample, strays aside.
        bulk_low: The start of the middle 99%.
        median: The middle sample.
        bulk_high: The end of the middle 99%.
        high: The greatest sample, strays aside.
        step: The mean gap between the bulk's distinct values.
    """

    low: float
    bulk_low: float
    median: float
    bulk_high: float
    high: float
    step: float


def strips(height: int, row_samples: int) -> Iterator[slice]:
    """Cut rows into strips, so that work on a mosaic needs no second copy of it."""
    step = max(1, _STRIP_SAMPLES // row_samples)
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def kind_of(samples: np.ndarray) -> str:
    """Name the kind of samples, "integer" or "float". Images of one kind share a range."""
    return "float" if samples.dtype.kind == "f" else "integer"


def to_8_bits(
    samples: np.ndarray, bits: int | None = None, shared: Range | None = None
) -> np.ndarray:
    """Return one image as uint8. NaN becomes black.

    Args:
        samples: Real numbers of any type.
        bits: The depth that the file states.
        shared: The range of its data set. The image is judged on its own if there is none, or if
            that doesn't suit it.
    """
    if samples.dtype == np.uint8 and (bits or 8) >= 8:
        return samples
    found = measure([samples], bits)
    if not isinstance(found, Levels):
        return apply_range(samples, found)
    kind = kind_of(samples)
    if shared and _suits(shared, found, kind):
        return apply_range(samples, shared)
    return apply_range(samples, common_range([found], kind))


def measure(arrays: Sequence[np.ndarray], bits: int | None = None) -> Range | Levels:
    """Return the range of arrays of one kind if their type or depth fixes it, else their levels."""
    dtype = np.result_type(*{array.dtype for array in arrays})
    if dtype.kind == "b":
        return _FRACTIONS
    values = _sorted_sample(arrays)
    if dtype.kind == "f":
        return _levels(values[np.isfinite(values)])
    # The type's own ends are fill, lettering or saturation, whatever the camera's depth.
    values = values[(values < np.iinfo(dtype).max) & (values > (np.iinfo(dtype).min or -1))]
    levels = _levels(values)
    container = min(8 * dtype.itemsize, 16)
    if bits and bits <= container and dtype.kind == "u":
        # Samples past their stated depth have been scaled to fill the container.
        return 0.0, 2.0 ** (bits if levels.high < 2**bits else container)
    if dtype == np.uint8:
        return 0.0, 256.0
    is_widened = _are_multiples(values, 256) or _are_multiples(values, 257)
    return (0.0, 2.0**16) if is_widened and levels.low >= 0 and levels.high < 2**16 else levels


def common_range(images: Sequence[Levels], kind: str) -> Range:
    """Return one range for images of one kind.

    It is 0..1 for fractions, and otherwise the smallest camera depth that holds them. Samples that
    fit neither, or that it would rob of their contrast, are stretched.
    """
    low, bulk_low, _, _, _, step = np.min(images, axis=0).tolist()
    _, _, _, bulk_high, high, _ = np.max(images, axis=0).tolist()
    if low < -_OVERSHOOT * high or high >= 2**16:
        black, white = _rounded_out(low, high)
    elif kind == "float" and high <= 1 + _OVERSHOOT:
        black, white = _FRACTIONS
    elif high < 256:
        black, white = -0.5, 255.5
    else:
        black, white = 0.0, next(2.0**bits for bits in CAMERA_BITS if high < 2**bits)
    level = (white - black) / 256
    # Stretching gains nothing where the samples are no finer than 8 bits.
    if bulk_high - bulk_low < _MIN_BULK_LEVELS * level and step < level / 2:
        return _rounded_out(bulk_low, bulk_high)
    return black, white


def apply_range(samples: np.ndarray, span: Range) -> np.ndarray:
    """Divide a range into 256 levels, and clip what lies outside it."""
    black, white = span
    return rescale(samples, black, 256 / (white - black))


def rescale(samples: np.ndarray, offset: float, gain: float) -> np.ndarray:
    """Return `(samples - offset) * gain`, rounded down and clipped to uint8."""
    pixels = np.empty(samples.shape, np.uint8)
    for part in strips(len(samples), samples[0].size):
        # A no-data value near the greatest float may overflow, and is clipped all the same.
        with np.errstate(over="ignore"):
            levels = (samples[part].astype(np.float64) - offset) * gain
        pixels[part] = np.fmin(np.fmax(levels, 0), 255)  # unlike clip, these drop NaN
    return pixels


def _suits(shared: Range, image: Levels, kind: str) -> bool:
    """Tell whether an image is on its set's scale, and isn't lost in the blacks of that."""
    black, white = shared
    level = (white - black) / 256
    is_fraction = kind == "float" and image.low >= 0 and image.high <= 1 < white / 128
    is_dark = image.high < black + _DARK_LEVELS * level
    bulk = image.bulk_high - image.bulk_low
    is_lost = is_dark and _MIN_BULK_LEVELS * image.step <= bulk < _LOST_LEVELS * level
    return black <= image.high and image.median <= white and not (is_fraction or is_lost)


def _sorted_sample(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Return every sample, or of large arrays a fixed random choice, which no stripe can bias."""
    share = _MAX_JUDGED / sum(array.size for array in arrays)
    random = np.random.default_rng(0)
    parts = [
        array.ravel()
        if share >= 1
        else array.flat[random.integers(array.size, size=math.ceil(share * array.size))]
        for array in arrays
    ]
    return np.sort(np.concatenate(parts))


def _levels(ordered: np.ndarray) -> Levels:
    count = len(ordered)
    if not count:
        return Levels(0, 0, 0, 0, 0, math.inf)
    strays, tail = (
        math.ceil(share * count) if count >= 64 else 0 for share in (_STRAY_SHARE, _TAIL_SHARE)
    )
    places = [strays, tail, count // 2, count - 1 - tail, count - 1 - strays]
    low, bulk_low, median, bulk_high, high = ordered[places].astype(float).tolist()
    bulk = ordered[tail : count - tail]
    gaps = int(np.count_nonzero(bulk[1:] != bulk[:-1]))
    step = (bulk_high - bulk_low) / gaps if gaps else math.inf
    return Levels(low, bulk_low, median, bulk_high, high, step)


def _are_multiples(values: np.ndarray, factor: int) -> bool:
    """Tell whether shallower data was scaled up by `factor`, strays aside."""
    lit = values[values != 0].astype(np.int64)
    strays = min(math.ceil(_STRAY_SHARE * len(values)), len(lit) // 2)
    return bool(np.count_nonzero(lit % factor) <= strays)


def _rounded_out(low: float, high: float) -> Range:
    """Widen a range to round ends, so that a slight shift of the samples leaves it as it is."""
    unit = 2.0 ** math.floor(math.log2(high - low or abs(high) or 1) - 3)
    return math.floor(low / unit) * unit, (math.floor(high / unit) + 1) * unit
