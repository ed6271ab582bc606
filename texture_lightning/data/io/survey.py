"""Decode each micrograph once, keep its pixels in the cache, and note what it holds."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.console import progress
from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.io.options import ReadOptions
from texture_lightning.data.io.reader import (
    Micrograph,
    micrograph_from_array,
    read_micrograph,
    to_grey,
)
from texture_lightning.data.overlap.fingerprint import FINGERPRINT_LENGTH, fingerprint
from texture_lightning.errors import InputError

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
    ]
)
SURVEYED_COLUMNS = (*(_FACTS.names or ()), "listed", "error", "array")
READER_THREADS = min(8, cpu_count() or 1)


def survey(
    listing: pd.DataFrame, options: ReadOptions, pixel_size: float | None, cache: Cache
) -> pd.DataFrame:
    """Add each image's pixel digest, size, colour, bar rows and brightness to a manifest.

    A pixel size in the manifest comes first, then the file's own, then `pixel_size`. `listed` is
    the row's number in `listing`, and `error` is empty or says why it can't be read.
    """

    def look(row: Row) -> tuple[np.ndarray, str]:
        try:
            return _facts(row, options, cache), ""
        except InputError as error:
            return np.zeros(1, _FACTS), str(error)

    with ThreadPoolExecutor(READER_THREADS) as pool:
        jobs = progress(pool.map(look, listing.to_dict("records")), "Reading", len(listing))
        found, errors = zip(*jobs, strict=True)
    facts, surveyed = pd.DataFrame(np.concatenate(found)), listing.reset_index(drop=True)
    sizes = surveyed["pixel_size"].fillna(facts.pop("stated_pixel_size"))
    sizes = sizes.fillna(pixel_size or np.nan)
    return surveyed.assign(**facts, pixel_size=sizes, listed=surveyed.index, error=errors)


def decoded_pixels(row: Row, options: ReadOptions, cache: Cache) -> np.ndarray:
    """Return a surveyed row's image, decoding it again only if the cache has lost it."""

    def decode() -> np.ndarray:
        pixels = _read(row, options).pixels
        if content_key(pixels) != row["digest"]:
            raise InputError(f"{row['file']} changed during the run. Start the run again.")
        return pixels

    return cache.fetch(row["digest"], decode)


def _read(row: Row, options: ReadOptions) -> Micrograph:
    if row["file"]:
        return read_micrograph(row["file"], options.data_bar)
    return micrograph_from_array(row["array"], options.data_bar)


def _facts(row: Row, options: ReadOptions, cache: Cache) -> np.ndarray:
    def decode() -> np.ndarray:
        micrograph = _read(row, options)
        pixels = micrograph.pixels
        digest = content_key(pixels)
        cache.put(digest, pixels)
        size = micrograph.pixel_size or np.nan
        codes, shape = (digest, fingerprint(to_grey(pixels))), (*pixels.shape[:2], pixels.ndim == 3)
        return np.array([(*codes, *shape, micrograph.bar_rows, pixels.mean(), size)], _FACTS)

    content = _file_digest(Path(row["file"])) if row["file"] else row["array"]
    return cache.fetch(content_key(_FACTS, content, options), decode)


def _file_digest(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Can't open {file}: {error.strerror}. Restore or remove it.") from error
