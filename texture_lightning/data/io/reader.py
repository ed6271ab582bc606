"""Reading a micrograph: upright, 8-bit, without its data bar, and with its pixel size."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from texture_lightning.console import log
from texture_lightning.data.io import format_1
from texture_lightning.data.io.bit_depth import kind_of, strips, to_8_bits
from texture_lightning.data.io.data_bar import count_bar_rows, searched_rows
from texture_lightning.data.io.decoding import open_pages
from texture_lightning.data.io.formats.pages import Decoded
from texture_lightning.data.io.options import DataBar, ReadOptions
from texture_lightning.data.io.regions import Masking, find_regions
from texture_lightning.errors import InputError


@dataclass(frozen=True)
class Micrograph:
    """An image as every method sees it.

    Attributes:
        pixels: 8-bit, shaped (H, W) if grey and (H, W, 3) if in colour.
        pixel_size: Micrometres a pixel, if known.
        bar_rows: How many rows were cut from the bottom.
        valid: Shaped (H, W), and False on marks and on a blank surround.
    """

    pixels: np.ndarray
    pixel_size: float | None
    bar_rows: int
    valid: np.ndarray


def read_micrograph(
    path: str | PathLike[str],
    data_bar: DataBar = "auto",
    channel: int | None = None,
    page: int | None = None,
) -> Micrograph:
    """Read one image of a TIFF, PNG, JPEG, BMP, WebP, CZI, LIF or ND2 file.

    Args:
        path: The image file.
        data_bar: "auto" finds the bar, "none" keeps every row, and a number cuts that many rows
            from the bottom.
        channel: The channel to keep, counted from 1. None makes colour of up to three.
        page: Which of the file's images, counted from 1. None takes the first, and warns if there
            are more.

    Raises:
        InputError: If the file can't be read or has more than `MAX_PIXELS`.
    """
    with open_pages(Path(path)) as pages:
        if page is None and len(pages) > 1:
            log.warning(f"{path} holds {len(pages)} images. The first is read; choose with page.")
        if page is not None and not 1 <= page <= len(pages):
            raise InputError(f"{path} has no page {page}. Give one from 1 to {len(pages)}.")
        decoded = pages[(page or 1) - 1].decode()
    return with_valid_area(to_micrograph(decoded, ReadOptions(data_bar, channel), str(path)))


def to_micrograph(decoded: Decoded, options: ReadOptions, name: str) -> Micrograph:
    """Cut a decoded image's data bar and bring it to 8 bits. Messages call it `name`.

    Marks aren't searched for, so every pixel is valid.
    """
    samples, bar_rows = picture_of(decoded, options, name)
    if options.format_1:
        pixels = format_1.to_8_bits(samples)
    else:
        shared = {kind: (black, white) for kind, black, white in options.ranges}
        pixels = to_8_bits(samples, decoded.bits, shared.get(kind_of(samples)))
    if pixels.shape[2:] == (2,):
        pixels = np.dstack([pixels, np.zeros_like(pixels[..., 0])])
    valid = np.broadcast_to(True, pixels.shape[:2])
    return Micrograph(np.ascontiguousarray(pixels), decoded.pixel_size, bar_rows, valid)


def with_valid_area(micrograph: Micrograph) -> Micrograph:
    """Search one micrograph, on its own, for marks and a surround."""
    regions = find_regions(micrograph.pixels, Masking())
    return replace(micrograph, pixels=regions.pixels, valid=regions.valid)


def picture_of(decoded: Decoded, options: ReadOptions, name: str) -> tuple[np.ndarray, int]:
    """Return the chosen channels above the data bar, at their own depth, and the bar's height."""
    samples, data_bar = _chosen_channels(decoded.samples, options.channel, name), options.data_bar
    height = len(samples)
    if data_bar == "none":
        bar_rows = 0
    elif data_bar == "auto" and decoded.bar_rows is not None:
        bar_rows = decoded.bar_rows
    elif data_bar == "auto":
        foot = samples[-searched_rows(height) :]
        foot = format_1.to_8_bits(foot) if options.format_1 else to_8_bits(foot, decoded.bits)
        bar_rows = count_bar_rows(foot[..., 0] if foot.shape[2:] == (2,) else to_grey(foot))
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
    return picture, bar_rows


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Return one image's luma (ITU-R 601). A grey image is returned as it is."""
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def without_alpha(array: np.ndarray) -> np.ndarray:
    """Return the grey or RGB of a user's array, whose second or fourth channel is alpha."""
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)) or array.size == 0:
        raise InputError(
            f"Can't use an array in the shape {array.shape}. Give (rows, columns) or (rows, "
            "columns, up to 4 channels)."
        )
    if array.ndim == 2:
        return array
    return array[..., :3] if array.shape[2] >= 3 else array[..., 0]


def _chosen_channels(samples: np.ndarray, channel: int | None, name: str) -> np.ndarray:
    if samples.size == 0 or samples.dtype.kind not in "buif":
        raise InputError(
            f"Can't use {name}: it holds {samples.size} samples of {samples.dtype}. Give an image "
            "of real numbers."
        )
    count = 1 if samples.ndim == 2 else samples.shape[2]
    if count == 1:  # as a grey picture saved in RGB, it has the same in every channel
        return samples.reshape(samples.shape[:2])
    if channel is None and count <= 3:
        return samples
    if channel is None or not 1 <= channel <= count:
        raise InputError(
            f"{name} has {count} channels. Choose one from 1 to {count} with --data.channel."
        )
    return samples[..., channel - 1]


def _has_equal_channels(picture: np.ndarray) -> bool:
    return all(
        np.array_equal(picture[rows, :, 0], picture[rows, :, channel], equal_nan=True)
        for rows in strips(len(picture), picture[0].size)
        for channel in range(1, picture.shape[2])
    )
