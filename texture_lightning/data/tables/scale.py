"""Pixel sizes from a table: stated outright, or as a magnification with one calibration."""

import re

import numpy as np
import pandas as pd

from texture_lightning.data.names import normalize_name, some_of
from texture_lightning.data.tables.numerals import MICROMETRES
from texture_lightning.data.tables.read import Sheet, header_key, header_words
from texture_lightning.errors import InputError

MAGNIFICATION_NAMES = ("magnification", "mag", "magnification_x", "mag_x", "vergrösserung")

_METRIC = {"nano": 1e-3, "micro": 1.0, "milli": 1e3, "": 1e6}
_UNITS = (
    MICROMETRES
    | {"pm": 1e-6, "å": 1e-4, "angstrom": 1e-4, "cm": 1e4, "m": 1e6}
    | {
        f"{prefix}{metre}": size
        for prefix, size in _METRIC.items()
        for metre in ("metre", "metres", "meter", "meters")
    }
)
_UNIT, _PIXEL = f"(?:{'|'.join(_UNITS)})", "(?:px|pix|pixels?)"
_PIXELS_PER_UNIT = rf"{_PIXEL}(?:per|/){_UNIT}"
_HEADER = re.compile(
    rf"(?:image)?{_PIXEL}(?:size|pitch|spacing)(?:in|/|,)?(?:{_UNIT}(?:(?:per|/)?{_PIXEL})?)?|mpp"
    rf"|(?:scale|resolution|calibration)?(?:{_UNIT}(?:per|/)?{_PIXEL}|{_PIXELS_PER_UNIT})"
)
_CELL_UNIT = re.compile(rf"(?<![^\W\d_])({_UNIT})(?:(?:per|/){_PIXEL})?$")
_CALIBRATION = re.compile(
    rf"(\d*\.?\d+(?:e-?\d+)?)({_UNIT})?(?:/{_PIXEL})?(?:at|@)x?(\d*\.?\d+)(k)?x?"
)


def find_pixel_size_column(sheet: Sheet) -> str | None:
    """Return the column with a header such as `Pixel size (nm)`, `um_per_px` or `px/µm`."""
    columns = [column for column in sheet.cells if _HEADER.fullmatch(header_key(column))]
    if len(columns) < 2:
        return columns[0] if columns else None
    if plain := sheet.find(["pixel_size", *(f"pixel_size_{unit}" for unit in MICROMETRES)]):
        return plain
    cause = f"several columns of pixel sizes: {some_of(map(repr, columns))}"
    raise sheet.error(cause, "Choose one with --data.pixel_size_column.")


def read_pixel_sizes(sheet: Sheet, column: str) -> pd.Series:
    """Return micrometres, going by the unit in the cell, or else by the one in the header."""
    normalized = sheet.cells[column].map(normalize_name)
    own = normalized.str.extract(_CELL_UNIT)[0].map(_UNITS).astype(float)
    numbers = _positive(
        sheet, column, sheet.numbers(normalized.str.replace(_CELL_UNIT, "", regex=True))
    )
    words = header_words(re.sub("(?i)(size|per)", r" \1 ", column))
    in_header = next((_UNITS[word] for word in words if word in _UNITS), 1.0)
    inverse = re.search(f"{_PIXELS_PER_UNIT}$", header_key(column))
    return (numbers * own).fillna(in_header / numbers if inverse else in_header * numbers)


def calibrated_pixel_sizes(sheet: Sheet, column: str, calibration: str) -> pd.Series:
    """Return micrometres from magnifications, given one pair such as `0.097 um at 2000x`."""
    match = _CALIBRATION.fullmatch(normalize_name(calibration))
    if not match or not float(match[1]) * float(match[3]) > 0:
        raise InputError(
            f"--data.calibration is {calibration!r}. Give the pixel size at one magnification, "
            'with a decimal point, as in "0.097 um at 2000x".'
        )
    at_1x = float(match[1]) * _UNITS[match[2] or "um"] * float(match[3]) * (1e3 if match[4] else 1)
    return at_1x / _positive(sheet, column, magnifications(sheet, sheet.cells[column]))


def magnifications(sheet: Sheet, texts: pd.Series) -> pd.Series:
    """Read numbers that may be written as `500x`, `x500` or `2.5 kX`, with NaN for other text."""
    normalized, words = texts.map(normalize_name), set(header_words(str(texts.name).lower()))
    bare = normalized.str.strip("x\u00d7")
    in_thousands = bare.str.endswith("k") | ("kx" in words)
    # No magnification has three decimals, so 2,000 and 2.000 are both two thousand.
    is_magnification = (bare != normalized) | bool(words.intersection(MAGNIFICATION_NAMES))
    grouped = is_magnification & ~in_thousands & bare.str.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+")
    bare = bare.mask(grouped, bare.str.replace(r"[.,]", "", regex=True))
    return sheet.numbers(bare.str.removesuffix("k")) * np.where(in_thousands, 1e3, 1)


def _positive(sheet: Sheet, column: str, numbers: pd.Series) -> pd.Series:
    if (bad := ~sheet.blank(column, also=("-", "na", "unknown")) & ~(numbers > 0)).any():
        raise sheet.row_error(
            f"a {column!r} that is no positive number",
            sheet.cells[column][bad],
            "Correct the cell or leave it empty. A unit goes in the header or after the number.",
        )
    return numbers
