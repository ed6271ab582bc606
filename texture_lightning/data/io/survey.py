"""Decode each micrograph once, keep its pixels in the cache, and note what it holds."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.console import progress
from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.io.bit_depth import Levels, common_range, kind_of, measure
from texture_lightning.data.io.decoding import open_pages
from texture_lightning.data.io.formats.pages import Decoded, Page
from texture_lightning.data.io.instruments import side_car_text
from texture_lightning.data.io.masked import (
    MARK_BOXES_LENGTH,
    MaskedImage,
    masked_image,
    why_nothing_is_left,
    without_excluded,
)
from texture_lightning.data.io.options import ReadOptions
from texture_lightning.data.io.reader import (
    Micrograph,
    picture_of,
    to_grey,
    to_micrograph,
    without_alpha,
)
from texture_lightning.data.io.regions import Masking
from texture_lightning.data.io.stacks import page_paths
from texture_lightning.data.overlap.fingerprint import FINGERPRINT_LENGTH, fingerprint
from texture_lightning.errors import InputError
from texture_lightning.files import file_digest
from texture_lightning.parallel import core_count

Row = Mapping[Any, Any]

_FACTS = np.dtype(
    [
        ("digest", "U32"),
        ("fingerprint", f"U{FINGERPRINT_LENGTH}"),
        ("height", "i8"),
        ("width", "i8"),
        ("colour", "?"),
        ("bar_rows", "i8"),
        ("brightness", "f8"),
        ("stated_pixel_size", "f8"),
        ("valid_share", "f8"),
        ("mark_boxes", f"U{MARK_BOXES_LENGTH}"),
        ("page", "i8"),
        ("scene", "i8"),
    ]
)
_LEVELS = np.dtype([("kind", "U8"), ("levels", "f8", len(Levels._fields))])
SURVEYED_COLUMNS = (*(_FACTS.names or ()), "listed", "error", "array", "exclude")
READER_THREADS = min(16, core_count())


def survey(
    listing: pd.DataFrame,
    options: ReadOptions,
    masking: Masking,
    pixel_size: float | None,
    cache: Cache,
) -> pd.DataFrame:
    """Return a manifest with a row for each page, and its digest, size, colour and brightness.

    `listed` is the row's number in `listing`, and `error` is empty or says why it can't be read.
    `page` counts a file's images from 1; where there are several, `path` ends in "#" and that
    number. A file's pages with one `scene` show one field. A pixel size in the listing comes first,
    then the file's own, then `pixel_size`.
    """

    def look(row: Row) -> tuple[np.ndarray, str]:
        try:
            return _facts(row, options, masking, cache), ""
        except InputError as error:
            return np.zeros(1, _FACTS), str(error)

    found, errors = zip(*_for_each(look, listing, "Reading"), strict=True)
    counts = np.array([len(pages) for pages in found])
    listed = np.arange(len(listing)).repeat(counts)
    facts = pd.DataFrame(np.concatenate(found))
    surveyed = listing.iloc[listed].reset_index(drop=True)
    paths = surveyed["path"].mask(counts[listed] > 1, page_paths(surveyed["path"], facts["page"]))
    sizes = surveyed["pixel_size"].fillna(facts.pop("stated_pixel_size"))
    sizes = sizes.fillna(pixel_size or np.nan)
    surveyed = surveyed.assign(
        **facts, path=paths, pixel_size=sizes, listed=listed, error=[errors[n] for n in listed]
    )
    is_empty = (surveyed["valid_share"] == 0) & (surveyed["error"] == "")
    for index, row in surveyed[is_empty].to_dict("index").items():
        surveyed.loc[index, "error"] = why_nothing_is_left(row["path"], _mask_of(row) is not None)
    return surveyed


def with_ranges(listing: pd.DataFrame, options: ReadOptions, cache: Cache) -> ReadOptions:
    """Return `options` with one range for each kind of image whose depth isn't known."""
    if options.format_1:
        return options
    options = replace(options, ranges=())

    def look(row: Row) -> np.ndarray:
        with suppress(InputError):  # the survey reports it
            return _levels(row, options, cache)
        return np.zeros(0, _LEVELS)

    by_kind = defaultdict(list)
    for kind, levels in np.concatenate(_for_each(look, listing, "Measuring brightness")).tolist():
        by_kind[kind].append(Levels(*levels))
    ranges = ((kind, *common_range(by_kind[kind], kind)) for kind in sorted(by_kind))
    return replace(options, ranges=tuple(ranges))


def decoded_pixels(row: Row, options: ReadOptions, masking: Masking, cache: Cache) -> np.ndarray:
    """Return a surveyed row's filled image, decoding it again only if the cache has lost it."""
    return cache.fetch(row["digest"], lambda: _masked_again(row, options, masking).pixels)


def valid_area(row: Row, options: ReadOptions, masking: Masking, cache: Cache) -> np.ndarray:
    """Return the mask of a surveyed row's valid pixels."""
    if row["valid_share"] == 1:
        return np.broadcast_to(True, (row["height"], row["width"]))
    key = content_key("valid", row["digest"])
    return cache.fetch(key, lambda: np.asarray(_masked_again(row, options, masking).valid))


def read_page(row: Row, options: ReadOptions) -> Micrograph:
    """Decode a surveyed row again, with its marks still on it."""
    return to_micrograph(_decoded_again(row, options), options, _name(row))


def _decoded_again(row: Row, options: ReadOptions) -> Decoded:
    with _opened(row, options) as pages:
        own = [page.decode() for page in pages[row["page"] - 1 : row["page"]]]
    if not own:
        raise _changed(row)
    return own[0]


def _masked_again(row: Row, options: ReadOptions, masking: Masking) -> MaskedImage:
    image = masked_image(_decoded_again(row, options), options, masking, _mask_of(row), _name(row))
    if image.digest != row["digest"]:
        raise _changed(row)
    return image


def _changed(row: Row) -> InputError:
    return InputError(f"{row['file']} changed during the run. Start the run again.")


def _mask_of(row: Row) -> np.ndarray | str | None:
    mask = row.get("exclude")
    if isinstance(mask, np.ndarray):
        return mask
    return None if pd.isna(mask) or not mask else str(mask)


def _for_each[T](job: Callable[[Row], T], listing: pd.DataFrame, description: str) -> list[T]:
    with ThreadPoolExecutor(READER_THREADS) as pool:
        return list(progress(pool.map(job, listing.to_dict("records")), description, len(listing)))


def _opened(row: Row, options: ReadOptions) -> AbstractContextManager[list[Page]]:
    if row["file"]:
        return open_pages(Path(row["file"]), options.format_1)
    samples = without_alpha(row["array"])
    return nullcontext([Page(lambda: Decoded(samples), samples.dtype == np.uint8)])


def _name(row: Row) -> str:
    return row["file"] or row["path"]


def _facts(row: Row, options: ReadOptions, masking: Masking, cache: Cache) -> np.ndarray:
    def note(decoded: Decoded) -> tuple[Any, ...]:
        image = masked_image(decoded, options, masking, _mask_of(row), _name(row))
        pixels, digest = image.pixels, image.digest
        cache.put(digest, pixels)
        if image.valid is not None:
            cache.put(content_key("valid", digest), image.valid)
        size, regions = decoded.pixel_size or np.nan, (image.valid_share, image.mark_boxes)
        codes, shape = (digest, fingerprint(to_grey(pixels))), (*pixels.shape[:2], pixels.ndim == 3)
        return *codes, *shape, image.bar_rows, image.brightness, size, *regions

    def decode() -> np.ndarray:
        facts, scenes = [], dict[tuple[int, ...], int]()
        with _opened(row, options) as pages:
            for number, page in enumerate(pages, 1):
                scene = scenes.setdefault(page.scene, len(scenes))
                facts.append((*note(page.decode()), number, scene))
        return np.array(facts, _FACTS)

    return cache.fetch(content_key(_FACTS, *_content(row), options, masking), decode)


def _levels(row: Row, options: ReadOptions, cache: Cache) -> np.ndarray:
    """Return the kind and levels of each page that needs a range. 8-bit ones aren't decoded."""
    with _opened(row, options) as pages:
        deep = [page for page in pages if not page.is_8_bit]

        def decode() -> np.ndarray:
            found = []
            for decoded in (page.decode() for page in deep):
                decoded = without_excluded(decoded, options, _mask_of(row), _name(row))[0]
                picture = picture_of(decoded, options, _name(row))[0]
                if isinstance(levels := measure([picture], decoded.bits), Levels):
                    found.append((kind_of(picture), levels))
            return np.array(found, _LEVELS)

        if not deep:
            return np.zeros(0, _LEVELS)
        return cache.fetch(content_key(_LEVELS, *_content(row), options), decode)


def _content(row: Row) -> tuple[object, ...]:
    """Return all that reading a row depends on, as the parts of a cache key."""
    mask = _mask_of(row)
    mask = _file_digest(Path(mask)) if isinstance(mask, str) else mask
    if not row["file"]:
        return row["array"], mask
    return _file_digest(Path(row["file"])), side_car_text(Path(row["file"])), mask


def _file_digest(file: Path) -> str:
    try:
        return file_digest(file)
    except OSError as error:
        raise InputError(f"Can't open {file}: {error.strerror}. Restore or remove it.") from error
