"""Decoding image files into upright samples, with whatever the instrument stated about them."""

import logging
import warnings
from dataclasses import dataclass
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from texture_lightning.data.io.bit_depth import strips, to_8_bits
from texture_lightning.data.io.instruments import stated_bar_rows, stated_pixel_size

MAX_PIXELS = 1_000_000_000

_TIFF_MARKS = (b"II", b"MM")
_PILLOW_FORMATS = ("PNG", "JPEG", "BMP")
_PNG_DEPTH_BYTE = 24
# EXIF orientation -> whether to transpose, then the steps along rows and columns.
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}

# These are set once for the process, because changing them around each read isn't thread-safe.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", module=r"PIL\.|tifffile")
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Decoded:
    """Samples of any type, shaped (H, W) or (H, W, channels), and what the file states."""

    samples: np.ndarray
    pixel_size: float | None = None
    bar_rows: int | None = None


def decode(file: BinaryIO) -> Decoded:
    """Decode by content, whatever the file is called.

    Raises:
        PIL.Image.DecompressionBombError: If the header gives more than `MAX_PIXELS`.
    """
    header = file.read(_PNG_DEPTH_BYTE + 1)
    if not header:
        raise ValueError("the file is empty")
    file.seek(0)
    if header.startswith(_TIFF_MARKS):
        return _decode_tiff(file)
    with Image.open(file, formats=_PILLOW_FORMATS) as image:
        _check_size(image.width * image.height)
        if image.format == "PNG" and header[-1] == 16 and image.mode in ("RGB", "RGBA"):
            file.seek(0)  # Pillow would keep each sample's high byte only
            samples = imagecodecs.png_decode(file.read())
        else:
            samples = _pillow_samples(image)
        return Decoded(_upright(samples, image.getexif().get(ExifTags.Base.Orientation, 1)))


def _check_size(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise Image.DecompressionBombError


def _pillow_samples(image: Image.Image) -> np.ndarray:
    mode = {"1": "L", "L": "L", "LA": "L", "I;16": "I;16"}.get(image.mode, "RGB")
    width, height = image.size
    image.load()
    image.info.pop("transparency", None)
    shape = (height, width, 3) if mode == "RGB" else (height, width)
    samples = np.empty(shape, np.uint16 if mode == "I;16" else np.uint8)
    for rows in strips(height, samples[0].size):
        samples[rows] = image.crop((0, rows.start, width, rows.stop)).convert(mode)
    return samples


def _decode_tiff(file: BinaryIO) -> Decoded:
    with TiffFile(file) as tiff:
        if not tiff.pages:
            raise ValueError("the file is cut short or holds no image")
        pages = (page.aspage() for page in tiff.pages)
        page = next((page for page in pages if not page.is_reduced), tiff.pages.first)
        _check_size(page.imagewidth * page.imagelength * page.imagedepth)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > tiff.filehandle.size:
            raise ValueError("the file is cut short")
        samples = _upright(_tiff_samples(page), page.tags.valueof("Orientation", 1))
        return Decoded(samples, stated_pixel_size(tiff, page), stated_bar_rows(tiff, page))


def _tiff_samples(page: TiffPage) -> np.ndarray:
    # The axes are planes, depth, rows, columns and interleaved samples.
    stored = page.asarray(squeeze=False)[:, 0]
    samples = stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = to_8_bits(page.colormap.T)
        is_grey = (palette == palette[:, :1]).all()
        indices = samples[..., 0].astype(np.uint8) if samples.dtype == bool else samples[..., 0]
        return (palette[:, 0] if is_grey else palette)[indices]
    if page.bitspersample in (2, 4):
        samples = samples * np.uint8(255 // (2**page.bitspersample - 1))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return 255 - to_8_bits(samples[..., 0])
    if page.photometric == PHOTOMETRIC.SEPARATED:
        inks = to_8_bits(samples[..., :4]).tobytes()
        return _pillow_samples(Image.frombuffer("CMYK", (page.imagewidth, page.imagelength), inks))
    if page.photometric == PHOTOMETRIC.MINISBLACK:
        return samples[..., :3] if samples.shape[2] == 3 else samples[..., 0]
    is_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression in (6, 7)
    if page.photometric == PHOTOMETRIC.RGB or is_jpeg:
        return samples[..., :3]
    raise ValueError(f"its colour space, {PHOTOMETRIC(page.photometric).name}, is not supported")


def _upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    transposed, row_step, column_step = _ORIENTATIONS.get(orientation, (False, 1, 1))
    return (samples.swapaxes(0, 1) if transposed else samples)[::row_step, ::column_step]
