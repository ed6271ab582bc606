"""The values in a label mask, and the `classes.csv` that names them.

A value is text: a number such as "2", or a colour such as "#ff8000".
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from texture_lightning.data.io.masks import is_lossy, read_mask
from texture_lightning.data.names import merge_spellings
from texture_lightning.data.tables.read import read_sheet
from texture_lightning.errors import InputError

CLASSES_FILE = "classes.csv"
Legend = tuple[tuple[str, str], ...]  # each value with its class's name
TRANSPARENT = ""
_EXAMPLE = "Give it the header value,name and a row for each class, such as 1,pearlite."
_COLOUR = re.compile(r"#([0-9a-f]{6})|[(\[]?(\d+)[,; ]+(\d+)[,; ]+(\d+)[)\]]?")
_MAX_VALUE = 2**16 - 1


def read_legend(folder: Path) -> Legend:
    """Return the rows of a folder's `classes.csv`, or none if it has no such file."""
    if not (path := folder / CLASSES_FILE).is_file():
        return ()
    sheet = read_sheet(path, ["value"], _EXAMPLE)
    cells = sheet.filled(sheet.require(["value"], _EXAMPLE))
    names = merge_spellings(sheet.filled(sheet.require(["name"], _EXAMPLE)), "classes")
    values = cells.map(_parse)
    if (faulty := values == "").any():
        remedy = f"Use whole numbers from 0 to {_MAX_VALUE}, or colours such as #ff8000."
        raise sheet.row_error("values that no mask can hold", cells[faulty], remedy)
    if (repeated := values.duplicated(keep=False)).any():
        raise sheet.row_error("a value more than once", cells[repeated], "Keep one row.")
    if values.map(is_colour).nunique() > 1:
        raise sheet.error("both numbers and colours", "Use the kind that the masks hold.")
    return tuple(zip(values, names, strict=True))


def is_colour(value: str) -> bool:
    """Tell a colour from a number."""
    return value.startswith("#")


def read_values(path: str, page: int, as_colours: bool) -> tuple[np.ndarray, list[str]]:
    """Return a mask's distinct values, and each pixel's (height, width) index among them.

    Args:
        path: A PNG or TIFF of numbers, palette indices or colours.
        page: Which of a TIFF's pages, from 0.
        as_colours: Read a palette or a grey as the colour that it shows, not as a number.
    """
    if is_lossy(path):
        raise InputError(f"The mask {path} is a JPEG, which alters values. Save it as PNG or TIFF.")
    mask = np.atleast_3d(_shown(path, page) if as_colours else read_mask(path, page))
    hidden = None
    if mask.shape[2] in (2, 4):
        mask, hidden = mask[..., :-1], mask[..., -1] == 0
    coloured = as_colours or bool((mask != mask[..., :1]).any())
    if mask.ndim != 3 or (coloured and (mask.shape[2], mask.dtype) != (3, np.uint8)):
        raise InputError(
            f"The mask {path} has channels that are no 8-bit colour. Save the labels themselves, "
            "with one number a pixel."
        )
    codes = mask @ np.array([1 << 16, 1 << 8, 1], np.int32) if coloured else mask[..., 0]
    places, distinct = pd.factorize(codes.ravel(), use_na_sentinel=False)
    if not coloured and not np.isin(distinct, np.arange(-1, _MAX_VALUE + 1)).all():
        raise InputError(
            f"The mask {path} holds other values than whole numbers up to {_MAX_VALUE}. Save the "
            "labels themselves, not probabilities."
        )
    values = [f"#{code:06x}" if coloured else str(int(code)) for code in distinct]
    places = places.reshape(codes.shape)
    if hidden is not None:
        places[hidden] = len(values)
    return places, [*values, TRANSPARENT]


def _shown(path: str, page: int) -> np.ndarray:
    raw = read_mask(path, page)
    if raw.ndim == 3 and raw.shape[2] > 2:
        return raw
    with Image.open(path) as image:
        image.seek(page)
        return np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))


def _parse(text: str) -> str:
    if text.isdecimal():
        return str(int(text)) if int(text) <= _MAX_VALUE else ""
    if not (match := _COLOUR.fullmatch(text.lower())):
        return ""
    if match[1]:
        return match[0]
    channels = [int(part) for part in match.groups()[1:]]
    return f"#{bytes(channels).hex()}" if max(channels) < 256 else ""
