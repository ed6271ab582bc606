"""The depth and pixel size that checkpoints of format 1 were trained with.

Such a checkpoint knows its images by their pixels and sizes, so these rules must never change.
"""

from contextlib import suppress

import numpy as np
from tifffile import TiffFile, TiffPage

from texture_lightning.data.io.bit_depth import CAMERA_BITS, rescale, strips
from texture_lightning.data.io.instruments import NOT_STATED, is_plausible

_MIN_LEVELS = 8
_MICROMETRES = {"pm": 1e-6, "nm": 1e-3, "mm": 1e3} | dict.fromkeys(
    ("um", "µm", "μm", "\\u00b5m", "micron", "microns"), 1.0
)


def stated_pixel_size(file: TiffFile, page: TiffPage) -> float | None:
    """Return the micrometres a pixel in ImageJ's, FEI's, Zeiss's or Olympus's tags, or None."""

    def imagej() -> float:
        pixels, units = page.tags["XResolution"].value
        return units / pixels * _MICROMETRES[(file.imagej_metadata or {})["unit"].lower()]

    def zeiss() -> float:
        _, field_width, unit = (file.sem_metadata or {})["ap_width"]
        return field_width * _MICROMETRES[unit] / page.imagewidth

    for maker in (
        imagej,
        lambda: float((file.fei_metadata or {})["Scan"]["PixelWidth"]) * 1e6,
        zeiss,
        lambda: (file.sis_metadata or {})["pixelsizex"] * 1e6,
    ):
        with suppress(*NOT_STATED):
            if is_plausible(size := float(maker())):
                return size
    return None


def stated_bar_rows(file: TiffFile, page: TiffPage) -> int | None:
    """Return the data bar's height in an FEI file, or None."""
    with suppress(*NOT_STATED):
        scan = (file.fei_metadata or {})["Image"]
        rows = page.imagelength - int(scan["ResolutionY"])
        if scan["ResolutionX"] == page.imagewidth and 0 <= rows < page.imagelength / 2:
            return rows
    return None


def to_8_bits(samples: np.ndarray) -> np.ndarray:
    """Scale by the smallest camera depth that holds every sample, or else stretch."""
    if samples.dtype == np.uint8:
        return samples
    return rescale(samples, *_linear_map(samples, list(strips(len(samples), samples[0].size))))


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
        bits = next((bits for bits in CAMERA_BITS if high < 2**bits), CAMERA_BITS[-1])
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
