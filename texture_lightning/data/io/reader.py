"""Reading a micrograph: upright, 8-bit, without its data bar, and with its pixel size."""

import math
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from texture_lightning.data.io.bit_depth import strips, to_8_bits
from texture_lightning.data.io.data_bar import count_bar_rows, searched_rows
from texture_lightning.data.io.decoding import MAX_PIXELS, Decoded, decode
from texture_lightning.data.io.options import DataBar
from texture_lightning.errors import InputError


@dataclass(frozen=True)
class Micrograph:
    """An image as every method sees it.

    Attributes:
        pixels: 8-bit, shaped (H, W) if grey and (H, W, 3) if in colour.
        pixel_size: Micrometres a pixel, if known.
        bar_rows: How many rows were cut from the bottom.
    """

    pixels: np.ndarray
    pixel_size: float | None
    bar_rows: int


def read_micrograph(path: str | PathLike[str], data_bar: DataBar = "auto") -> Micrograph:
    """Read a TIFF, PNG, JPEG or BMP file. Of several pages, the first is read.

    Args:
        path: The image file.
        data_bar: "auto" finds the bar, "none" keeps every row, and a number cuts that many rows
            from the bottom.

    Raises:
        InputError: If the file can't be read or has more than `MAX_PIXELS`.
    """
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(
            f"Can't open {path}: {error.strerror}. Check the path and its permissions."
        ) from error
    try:
        with file:
            decoded = decode(file)
    except (Image.DecompressionBombError, MemoryError) as error:
        cause = "the free memory" if isinstance(error, MemoryError) else f"{MAX_PIXELS:,} pixels"
        raise InputError(
            f"Can't read {path}: the image is larger than {cause}. Cut it into smaller images."
        ) from error
    except Exception as error:  # a decoder may raise anything on damaged bytes
        is_foreign = isinstance(error, UnidentifiedImageError)
        cause = "it is not an image of a known format" if is_foreign else str(error).rstrip(".")
        raise InputError(
            f"Can't read {path}: {cause}. Copy it again, or export it as TIFF, PNG, JPEG or BMP."
        ) from error
    return _finish(decoded, data_bar, str(path))


def micrograph_from_array(
    array: np.ndarray, data_bar: DataBar = "auto", pixel_size: float | None = None
) -> Micrograph:
    """Treat an array as `read_micrograph` treats a file's pixels.

    Args:
        array: Shaped (H, W), or (H, W, C) for grey, grey and alpha, RGB or RGBA.
        data_bar: As for `read_micrograph`.
        pixel_size: Micrometres a pixel.
    """
    if pixel_size is not None and not 0 < pixel_size < math.inf:
        raise InputError(f"pixel_size is {pixel_size}. Give a positive number of micrometres.")
    return _finish(Decoded(np.asarray(array), pixel_size), data_bar, "the array")


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Return one image's luma (ITU-R 601). A grey image is returned as it is."""
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _finish(decoded: Decoded, data_bar: DataBar, name: str) -> Micrograph:
    samples = _without_alpha(decoded.samples, name)
    height = len(samples)
    if data_bar == "none":
        bar_rows = 0
    elif data_bar == "auto" and decoded.bar_rows is not None:
        bar_rows = decoded.bar_rows
    elif data_bar == "auto":
        bar_rows = count_bar_rows(to_grey(to_8_bits(samples[-searched_rows(height) :])))
    elif isinstance(data_bar, int | np.integer) and 0 <= data_bar < height:
        bar_rows = int(data_bar)
    else:
        raise InputError(
            f"data_bar is {data_bar!r}, and {name} has {height} rows. "
            f"Give auto, none or a number of rows from 0 to {height - 1}."
        )
    # The bar goes first: its lettering may be coloured, or brighter than the camera's range.
    picture = samples[: height - bar_rows]
    if picture.ndim == 3 and _has_equal_channels(picture):
        picture = picture[..., 0]
    return Micrograph(np.ascontiguousarray(to_8_bits(picture)), decoded.pixel_size, bar_rows)


def _without_alpha(samples: np.ndarray, name: str) -> np.ndarray:
    is_image = samples.ndim == 2 or (samples.ndim == 3 and samples.shape[2] <= 4)
    if not is_image or samples.size == 0 or samples.dtype.kind not in "buif":
        raise InputError(
            f"Can't use {name}: it holds {samples.dtype} in the shape {samples.shape}. Give real "
            "numbers shaped (rows, columns) or (rows, columns, up to 4 channels)."
        )
    if samples.ndim == 2:
        return samples
    return samples[..., :3] if samples.shape[2] >= 3 else samples[..., 0]


def _has_equal_channels(picture: np.ndarray) -> bool:
    return all(
        np.array_equal(picture[rows, :, 0], picture[rows, :, channel], equal_nan=True)
        for rows in strips(len(picture), picture[0].size)
        for channel in (1, 2)
    )
