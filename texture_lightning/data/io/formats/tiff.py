"""TIFF files, with the stacks of ImageJ, OME and the other kinds that tifffile knows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from texture_lightning.data.io import format_1 as old
from texture_lightning.data.io.bit_depth import to_8_bits
from texture_lightning.data.io.formats.pages import (
    Decoded,
    Page,
    check_size,
    described,
    stack_pages,
    upright,
)
from texture_lightning.data.io.formats.pictures import pillow_samples
from texture_lightning.data.io.instruments import NOT_STATED, Source

_PREVIEW_NAMES = ("thumbnail", "preview", "label", "macro", "label image", "macro image")
_MAX_PREVIEW_SIDE = 256
_SCENE_AXES = "RMP"  # tifffile's tile, mosaic and position


class _Tags(dict[int, Any]):
    """A page's tag values by number, each parsed when it is asked for."""

    def __init__(self, *pages: TiffPage) -> None:
        super().__init__({tag.code: tag for page in reversed(pages) for tag in page.tags})

    def __getitem__(self, code: int) -> Any:
        return super().__getitem__(code).value

    def get(self, code: int, default: Any = None) -> Any:
        return self[code] if code in self else default


@contextmanager
def tiff_pages(path: Path, format_1: bool) -> Iterator[list[Page]]:
    """Yield the pages that aren't previews."""
    # Other files of an OME data set are listed, and read, on their own.
    with TiffFile(path, _multifile=False) as tiff:
        if not tiff.pages:
            raise ValueError("the file is cut short or holds no image")
        if format_1:
            yield [Page(partial(_first_page, tiff), False)]
            return
        _check_last_page(tiff)
        ome = _ome_pixels(tiff)
        yield [
            page
            for number, series in _without_previews(tiff.series)
            for page in _series_pages(path, tiff, series, number, ome.get(number, {}))
        ]


def _first_page(tiff: TiffFile) -> Decoded:
    pages = (page.aspage() for page in tiff.pages)
    page = next((page for page in pages if not page.is_reduced), tiff.pages.first)
    samples = _shown(page, _stored(page)[:, 0], format_1=True)
    return Decoded(samples, old.stated_pixel_size(tiff, page), old.stated_bar_rows(tiff, page))


def _check_last_page(tiff: TiffFile) -> None:
    """Refuse a stack whose later pages are lost. Some makers end a lone page with a wrong link."""
    if len(tiff.pages) > 1 or tiff.is_imagej or tiff.is_ome or tiff.is_shaped:
        file = tiff.filehandle
        file.seek(tiff.pages.next_page_offset or 0)
        link = file.read(tiff.tiff.offsetsize)
        if int.from_bytes(link, "little" if tiff.byteorder == "<" else "big") >= file.size:
            raise ValueError("the file is cut short")


def _ome_pixels(tiff: TiffFile) -> dict[int, dict[str, str]]:
    with suppress(*NOT_STATED):
        images = ElementTree.fromstring(tiff.ome_metadata or "").iterfind("{*}Image/{*}Pixels")
        return {number: pixels.attrib for number, pixels in enumerate(images)}
    return {}


def _without_previews(series: Sequence[TiffPageSeries]) -> list[tuple[int, TiffPageSeries]]:
    sides = [max(one.keyframe.imagewidth, one.keyframe.imagelength) for one in series]

    def is_preview(one: TiffPageSeries, side: int) -> bool:
        is_marked = one.keyframe.is_reduced or one.keyframe.is_mask
        is_named = side < max(sides) and one.name.lower() in _PREVIEW_NAMES
        return is_marked or is_named or (side <= _MAX_PREVIEW_SIDE and 2 * side < max(sides))

    numbered = list(enumerate(series))
    return [(n, one) for n, one in numbered if not is_preview(one, sides[n])] or numbered[:1]


def _series_pages(
    path: Path, tiff: TiffFile, series: TiffPageSeries, number: int, ome: dict[str, str]
) -> list[Page]:
    key = series.keyframe
    check_size(key.imagewidth * key.imagelength * key.imagedepth)
    leading = _page_axes(series)
    frames: Any = [page for page in series if page is not None]
    if not series.is_truncated and len(frames) < math.prod(leading.values()):
        leading = {"I": len(frames)}  # the rest of the stack is in other files

    def plane(place: dict[str, int]) -> Decoded:
        index = 0
        for axis, size in leading.items():
            index = index * size + place[axis]
        if series.is_truncated:  # a long ImageJ stack has the header of its first page only
            page = key
            tiff.filehandle.seek(key.dataoffsets[0] + index * key.nbytes)
            flat = tiff.filehandle.read_array(tiff.byteorder + series.dtype.char, key.size)
            stored = flat.reshape(key.shaped)
        else:
            page = frames[index].aspage()
            stored = _stored(page)
        samples = _shown(page, stored[:, place.get("depth", 0)])
        tags = _Tags(page, key) if page.shape == key.shape else _Tags(page)
        source = Source(path, samples, tags, tiff.imagej_metadata or {}, ome)
        return described(source, _stated_bits(page))

    # Only OME tells of separate images. Any other file's pages may all show one field.
    scene = number if series.kind == "ome" else 0
    sizes = leading | {"depth": key.imagedepth}
    return stack_pages(sizes, plane, key.dtype == np.uint8, scene, _SCENE_AXES)


def _page_axes(series: TiffPageSeries) -> dict[str, int]:
    """Return the length of each axis along which a series goes from page to page."""
    sizes: dict[str, int] = {}
    for axis, size in zip(series.axes, series.shape, strict=True):
        if math.prod(sizes.values()) * series.keyframe.size < series.size:
            # Pages in colour are whole images, whatever their axis is called.
            is_taken = axis in sizes or (axis == "C" and series.keyframe.samplesperpixel > 1)
            sizes[f"{axis}{len(sizes)}" if is_taken else axis] = size
    return sizes


def _stated_bits(page: TiffPage) -> int | None:
    if page.photometric == PHOTOMETRIC.PALETTE or page.bitspersample <= 8:
        return None
    if page.bitspersample < 16:
        return page.bitspersample
    # Some programs put the image's own greatest sample here, which is no depth.
    greatest = np.max(page.tags.valueof("MaxSampleValue", 0))
    return next((bits for bits in range(8, 16) if greatest == 2**bits - 1), None)


def _stored(page: TiffPage) -> np.ndarray:
    """Return a page's samples, shaped (planes, depth, rows, columns, interleaved samples)."""
    check_size(page.imagewidth * page.imagelength * page.imagedepth)
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(ends) > page.parent.filehandle.size:
        raise ValueError("the file is cut short")
    # tifffile would fill the rest with black, or with whatever follows in the file.
    is_raw = page.compression == 1 and all(page.databytecounts) and not page.is_subsampled
    lacks_bytes = is_raw and 8 * sum(page.databytecounts) < page.size * np.min(page.bitspersample)
    size = f"{page.imagewidth}x{page.imagelength}"
    too_few = ValueError(f"it holds fewer pixels than the {size} that its header states")
    if lacks_bytes or len(page.dataoffsets) < math.prod(page.chunked):
        raise too_few
    if is_raw or not all(page.databytecounts):  # a sparse file leaves its blank parts out
        return page.asarray(squeeze=False)
    # A strip or tile that unpacks to too little ends in the fill, and changes along with it.
    stored, step = page.asarray(squeeze=False, fillvalue=1), page.tilewidth or page.imagewidth
    if (stored[..., np.r_[step - 1 : page.imagewidth : step, -1], :] == 1).any():
        again = page.asarray(squeeze=False, fillvalue=0)
        if not np.array_equal(stored, again, equal_nan=True):
            raise too_few
    return stored


def _shown(page: TiffPage, stored: np.ndarray, format_1: bool = False) -> np.ndarray:
    """Turn (planes, rows, columns, interleaved samples) into upright grey, RGB or channels."""
    samples = stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)
    return upright(_colours(page, samples, format_1), page.tags.valueof("Orientation", 1))


def _colours(page: TiffPage, samples: np.ndarray, format_1: bool) -> np.ndarray:
    narrowed: Any = old.to_8_bits if format_1 else to_8_bits
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = narrowed(page.colormap.T)
        is_grey = (palette == palette[:, :1]).all()
        indices = samples[..., 0].astype(np.uint8) if samples.dtype == bool else samples[..., 0]
        return (palette[:, 0] if is_grey else palette)[indices]
    if page.bitspersample in (2, 4):
        samples = samples * np.uint8(255 // (2**page.bitspersample - 1))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        grey = narrowed(samples[..., 0]) if format_1 else samples[..., 0]
        if grey.dtype.kind == "f":
            return 1 - grey
        bits = None if format_1 else _stated_bits(page)
        return 2**bits - 1 - np.minimum(grey, 2**bits - 1) if bits else ~grey
    if page.photometric == PHOTOMETRIC.SEPARATED:
        inks = narrowed(samples[..., :4]).tobytes()
        return pillow_samples(Image.frombuffer("CMYK", (page.imagewidth, page.imagelength), inks))
    if page.photometric == PHOTOMETRIC.MINISBLACK:
        if format_1:
            return samples if samples.shape[2] == 3 else samples[..., 0]
        has_alpha = {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA} & set(page.extrasamples[-1:])
        return samples[..., :-1] if has_alpha else samples
    is_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression in (6, 7)
    if page.photometric == PHOTOMETRIC.RGB or is_jpeg:
        return samples[..., :3]
    raise ValueError(f"its colour space, {PHOTOMETRIC(page.photometric).name}, is not supported")
