"""What microscopes write into their TIFF files: the pixel size and the data bar's height."""

from collections.abc import Callable
from contextlib import suppress

from tifffile import TiffFile, TiffPage

# Inches and centimetres are left out: they describe a screen or a print, not a specimen.
_MICROMETRES = {
    "pm": 1e-6,
    "nm": 1e-3,
    "um": 1.0,
    "µm": 1.0,
    "μm": 1.0,
    "\\u00b5m": 1.0,  # ImageJ's escape
    "micron": 1.0,
    "microns": 1.0,
    "mm": 1e3,
}
_METRE = 1e6
# Uncalibrated software writes 0, or one metre.
_PLAUSIBLE_MICROMETRES = (1e-7, 1e4)
# Another vendor's file, or a field that is absent, empty or garbled.
_NOT_STATED = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError)


def stated_pixel_size(file: TiffFile, page: TiffPage) -> float | None:
    """Return the micrometres a pixel that the file states, or None."""
    smallest, largest = _PLAUSIBLE_MICROMETRES
    for vendor in _VENDORS:
        with suppress(*_NOT_STATED):
            size = float(vendor(file, page))
            if smallest < size < largest:
                return size
    return None


def stated_bar_rows(file: TiffFile, page: TiffPage) -> int | None:
    """Return the data bar's height if the file states it, as FEI and Thermo Fisher files do."""
    with suppress(*_NOT_STATED):
        scan = (file.fei_metadata or {})["Image"]
        rows = page.imagelength - int(scan["ResolutionY"])
        # An editor may keep the tag when it crops or resizes the image.
        if scan["ResolutionX"] == page.imagewidth and 0 <= rows < page.imagelength / 2:
            return rows
    return None


def _imagej(file: TiffFile, page: TiffPage) -> float:
    pixels, units = page.tags["XResolution"].value
    return units / pixels * _MICROMETRES[(file.imagej_metadata or {})["unit"].lower()]


def _fei(file: TiffFile, page: TiffPage) -> float:
    return float((file.fei_metadata or {})["Scan"]["PixelWidth"]) * _METRE


def _zeiss(file: TiffFile, page: TiffPage) -> float:
    # The "Pixel Size" field assumes 1,024 columns, whatever the image has.
    _, field_width, unit = (file.sem_metadata or {})["ap_width"]
    return field_width * _MICROMETRES[unit] / page.imagewidth


def _olympus_sis(file: TiffFile, page: TiffPage) -> float:
    return (file.sis_metadata or {})["pixelsizex"] * _METRE


# ImageJ comes first, because a scale set there is the later one.
_VENDORS: tuple[Callable[[TiffFile, TiffPage], float], ...] = (_imagej, _fei, _zeiss, _olympus_sis)
