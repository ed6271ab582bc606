"""What microscopes state about an image, in its tags or a side-car file. One entry a maker."""

import math
import re
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

# Another maker's file, or a field that is absent, empty or garbled.
NOT_STATED = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, SyntaxError)

METRE = 1e6
_MICROMETRES = {"pm": 1e-6, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": METRE}
_MICROMETRES |= dict.fromkeys(("um", "µm", "μm", "micron", "microns", "micrometer"), 1.0)
_MICROMETRES |= dict.fromkeys(("å", "a", "angstrom", "ångström"), 1e-4)
_PRINT_DPI = (72, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 400, 600, 1200)
_MAX_TEXT_BYTES = 1 << 16


@dataclass(frozen=True)
class Source:
    """An image and the places where its maker may have written.

    Attributes:
        path: The file.
        samples: The image as it is stored.
        tags: TIFF or EXIF values by tag number.
        imagej: The fields of an ImageJ description.
        ome: The attributes of the image's OME `Pixels` element.
    """

    path: Path
    samples: np.ndarray
    tags: Mapping[int, Any]
    imagej: Mapping[str, Any] = field(default_factory=dict)
    ome: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Stated:
    """What is stated about an image. Whatever isn't, is None.

    Attributes:
        pixel_size: Micrometres a pixel.
        columns: The width of the image that was saved. At another, the rest doesn't hold.
        rows: The height of its picture, without the data bar.
        bits: The depth of its samples.
    """

    pixel_size: float | None = None
    columns: int | None = None
    rows: int | None = None
    bits: int | None = None


def stated(source: Source) -> Stated:
    """Return the first plausible value of each kind that a maker states of an image this wide."""
    height, width = source.samples.shape[:2]
    side_car = side_car_text(source.path)
    found = Stated()
    for maker in _MAKERS:
        with suppress(*NOT_STATED):
            own = maker(source, side_car)
            found = replace(found, bits=found.bits or own.bits)
            # Editors keep tags, which can't tell whether the image was then cropped or resized.
            if own.columns not in (None, width):
                continue
            if not found.pixel_size and is_plausible(own.pixel_size):
                found = replace(found, pixel_size=own.pixel_size)
            if not found.rows and own.rows and height / 2 < own.rows <= height:
                found = replace(found, rows=own.rows)
    return found


def is_plausible(pixel_size: float | None) -> bool:
    """Tell a pixel size in micrometres from the 0 or one metre of uncalibrated software."""
    return pixel_size is not None and 1e-7 < pixel_size < 1e4


def side_car_text(image: Path) -> str:
    """Return the text of the files that microscopes write beside an image."""
    tescan = f"-{image.suffix[1:]}.hdr"
    texts = []
    for ending in (".txt", ".TXT", ".hdr", ".HDR", tescan):
        with suppress(OSError), image.with_name(image.stem + ending).open("rb") as file:
            texts.append(_text(file.read(_MAX_TEXT_BYTES)))
    return "\n".join(texts)


def _text(value: str | bytes | tuple[int, ...]) -> str:
    # The fields that matter are ASCII, so UTF-16 differs only by its zero bytes.
    text = value if isinstance(value, str) else bytes(value).decode("latin-1")
    return text.replace("\0", "")


def _find(pattern: str, text: str) -> Any:
    """Return the groups of the first match, or raise IndexError."""
    return re.findall(pattern, text)[0]


def _number(key: str, text: str) -> float:
    return float(_find(rf"(?<![A-Za-z]){key} *= *([-+\d.,eE]+)", text).replace(",", "."))


def _micrometres(value: Any, unit: str) -> float:
    return float(value) * _MICROMETRES[unit.strip().lower()]


def _rows_above(source: Source, bar_heights: list[str]) -> int | None:
    """Return the rows above a bar of a stated height, if its flat fill shows it is still there."""
    bar_rows = int(bar_heights[0]) if bar_heights else 0
    strip = source.samples[-bar_rows:]
    has_bar = bar_rows and np.mean(strip[:, 1:] == strip[:, :-1]) > 0.4
    return len(source.samples) - bar_rows if has_bar else None


def _with_saved_size(source: Source, pixel_size: float, sizes: list[tuple[str, str]]) -> Stated:
    """Add the stated (columns, rows), if any. Some models count their data bar in the rows."""
    columns, rows = map(int, sizes[0]) if sizes else (0, 0)
    return Stated(pixel_size, columns or None, rows if rows < len(source.samples) else None)


def _imagej(source: Source, side_car: str) -> Stated:
    pixels, units = source.tags[282]
    unit = re.sub(r"\\u(\w{4})", lambda code: chr(int(code[1], 16)), source.imagej["unit"])
    # ImageJ takes over a print's resolution as if it were a calibration.
    if unit == "cm" and np.isclose(2.54 * pixels / units, _PRINT_DPI, rtol=2e-3).any():
        return Stated()
    return Stated(_micrometres(units / pixels, unit))


def _ome(source: Source, side_car: str) -> Stated:
    pixels = source.ome
    size = _micrometres(pixels.get("PhysicalSizeX", 0), pixels.get("PhysicalSizeXUnit", "µm"))
    bits = int(pixels.get("SignificantBits", 16))  # converters write 16 when they don't know
    return Stated(size, int(pixels["SizeX"]), bits=bits if bits < 16 else None)


def _fei(source: Source, side_car: str) -> Stated:
    header = source.tags.get(34682) or source.tags[34680]
    size, scan = header.get("Scan", {}).get("PixelWidth") or 0, header.get("Image", {})
    return Stated(float(size) * METRE, scan.get("ResolutionX"), int(scan.get("ResolutionY", 0)))


def _phenom(source: Source, side_car: str) -> Stated:
    header = _text(source.tags[34683])
    unit, size = _find(r'<pixelWidth unit="(\w+)">([^<]+)', header)
    rows = _rows_above(source, re.findall(r"<databarHeight>(\d+)", header))
    return Stated(_micrometres(size, unit), rows=rows)


def _zeiss_smartsem(source: Source, side_car: str) -> Stated:
    # The "Pixel Size" field assumes 1,024 columns, whatever the image has.
    header, (rows, columns) = source.tags[34118], source.samples.shape[:2]
    width = _micrometres(*header["ap_width"][1:])
    if "dp_image_store" in header:
        columns = int(_find(r"\d+", header["dp_image_store"][1]))
    elif "ap_image_pixel_size" in header:
        saved = width / _micrometres(*header["ap_image_pixel_size"][1:])
        columns = columns if math.isclose(saved, columns, rel_tol=2e-3) else round(saved)
    elif "ap_height" in header:  # only its shape can show that the image is still whole
        shape = _micrometres(*header["ap_height"][1:]) / width
        if columns % 512 or not math.isclose(shape, rows / columns, rel_tol=5e-3):
            return Stated()
    return Stated(width / columns, columns)


def _zeiss_atlas(source: Source, side_car: str) -> Stated:
    header: Any = ElementTree.fromstring(source.tags[51023])
    step = (float(header.findtext(f"Scan/{axis}", 0)) for axis in ("Ux", "Uy"))
    return Stated(math.hypot(*step), int(header.findtext("Image/Width", 0)) or None)


def _olympus_sis(source: Source, side_car: str) -> Stated:
    return Stated(source.tags[33560]["pixelsizex"] * METRE)


def _tescan(source: Source, side_car: str) -> Stated:
    header = _text(source.tags.get(50431, "")) + side_car
    rows = _rows_above(source, re.findall(r"ImageStripSize=(\d+)", header))
    return Stated(_number("PixelSizeX", header) * METRE, rows=rows)


def _hitachi(source: Source, side_car: str) -> Stated:
    header = _text(source.tags.get(40092, "")) + "\n"
    # Anyone's notes may hold a PixelSize, in any unit.
    if re.search(r"SemImageFile|InstructName|DataSize", side_car):
        header += side_car
    sizes = re.findall(r"DataSize *= *(\d+) *x *(\d+)", header)
    return _with_saved_size(source, _number("PixelSize", header) / 1000, sizes)


def _jeol(source: Source, side_car: str) -> Stated:
    pixels = float(_find(r"SM_MICRON_BAR\s+([\d.]+)", side_car))
    length, prefix = _find(r"SM_MICRON_MARKER\s+([\d.]+) *(\S+?)m", side_car)
    size = _micrometres(length, f"{prefix}m" if prefix in "nm" else "um") / pixels
    return _with_saved_size(source, size, re.findall(r"CM_FULL_SIZE\s+(\d+)\s+(\d+)", side_car))


def _gatan(source: Source, side_car: str) -> Stated:
    return Stated(_micrometres(source.tags[65009], source.tags[65003]))


def _tvips(source: Source, side_car: str) -> Stated:
    header = source.tags[37706]
    return Stated(header["PixelSizeX"] / 1000, header["ImageSizeX"])


def _keyence(source: Source, side_car: str) -> Stated:
    if not source.tags[34665]["MakerNote"].startswith(b"KmsFile"):
        return Stated()
    with source.path.open("rb") as file:  # the XML ends the file
        file.seek(max(0, source.path.stat().st_size - _MAX_TEXT_BYTES))
        header = _text(file.read())
    # Nanometres, as the integer that has a double's bytes.
    packed = int(_find(r"<Calibration [^>]*>(\d+)", header)).to_bytes(8, "little")
    columns = int(_find(r"(?s)<OriginalImageSize.*?<Width [^>]*>(\d+)", header))
    bits = [int(bits) for bits in re.findall(r"Monochrome(\d+)Bit</PixelMode>", header)]
    return Stated(struct.unpack("<d", packed)[0] / 1000, columns, bits=max(bits, default=None))


# ImageJ comes first, because a scale set there is the later one.
_MAKERS: tuple[Callable[[Source, str], Stated], ...] = (
    _imagej,
    _ome,
    _fei,
    _phenom,
    _zeiss_smartsem,
    _zeiss_atlas,
    _olympus_sis,
    _tescan,
    _hitachi,
    _jeol,
    _gatan,
    _tvips,
    _keyence,
)
