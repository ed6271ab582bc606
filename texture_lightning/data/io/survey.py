"""Decode each file once, keep its pixels in the cache, and note what it holds."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

import numpy as np
import pandas as pd

from texture_lightning.console import progress
from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.io.reader import DataBar, read_micrograph, to_grey
from texture_lightning.data.names import some_of
from texture_lightning.data.overlap.fingerprint import FINGERPRINT_LENGTH, fingerprint
from texture_lightning.data.overlap.search import find_overlaps
from texture_lightning.data.preparation import Preparation
from texture_lightning.errors import InputError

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
SURVEYED_COLUMNS = _FACTS.names or ()
READER_THREADS = min(8, cpu_count() or 1)


def survey(
    manifest: pd.DataFrame, data_bar: DataBar, pixel_size: float | None, cache: Cache
) -> pd.DataFrame:
    """Add each image's pixel digest, size, colour, bar rows and brightness to a manifest.

    A pixel size in the manifest comes first, then the file's own, then `pixel_size`.
    """
    with ThreadPoolExecutor(READER_THREADS) as pool:
        jobs = pool.map(lambda file: _facts(Path(file), data_bar, cache), manifest["file"])
        facts = pd.DataFrame(np.concatenate(list(progress(jobs, "Reading", len(manifest)))))
    surveyed = manifest.reset_index(drop=True)
    sizes = surveyed["pixel_size"].fillna(facts.pop("stated_pixel_size"))
    return surveyed.assign(**facts, pixel_size=sizes.fillna(pixel_size or np.nan))


def decoded_pixels(file: str, digest: str, data_bar: DataBar, cache: Cache) -> np.ndarray:
    """Return a surveyed image, decoding it again only if the cache has lost it."""

    def decode() -> np.ndarray:
        pixels = read_micrograph(file, data_bar).pixels
        if content_key(pixels) != digest:
            raise InputError(f"{file} changed during the run. Start the run again.")
        return pixels

    return cache.fetch(digest, decode)


def _facts(file: Path, data_bar: DataBar, cache: Cache) -> np.ndarray:
    def decode() -> np.ndarray:
        micrograph = read_micrograph(file, data_bar)
        pixels = micrograph.pixels
        digest = content_key(pixels)
        cache.put(digest, pixels)
        size = micrograph.pixel_size or np.nan
        codes, shape = (digest, fingerprint(to_grey(pixels))), (*pixels.shape[:2], pixels.ndim == 3)
        return np.array([(*codes, *shape, micrograph.bar_rows, pixels.mean(), size)], _FACTS)

    try:
        with file.open("rb") as stream:
            content = hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Can't open {file}: {error.strerror}. Restore or remove it.") from error
    return cache.fetch(content_key(_FACTS, content, data_bar), decode)


def fields_of_view(
    manifest: pd.DataFrame, data_bar: DataBar, search: bool, cache: Cache
) -> np.ndarray:
    """Number a surveyed manifest's fields. Without the `search`, only exact copies share one."""
    copies, _ = pd.factorize(manifest["digest"])
    if not search:
        return copies
    files, digests = manifest["file"].tolist(), manifest["digest"].tolist()

    def load_grey(row: int) -> np.ndarray:
        return to_grey(decoded_pixels(files[row], digests[row], data_bar, cache))

    return find_overlaps(digests, load_grey, cache)


def require_scale(manifest: pd.DataFrame, preparation: Preparation, option: str) -> None:
    """Refuse to resample micrographs whose pixel size is unknown."""
    unknown = manifest["path"][manifest["pixel_size"].isna()]
    if preparation.resample_to is not None and len(unknown):
        raise InputError(
            f"Can't resample {some_of(list(unknown))} to {preparation.resample_to:g} um a pixel: "
            f"the pixel size is unknown. Give it with {option}, or in a table's pixel_size column."
        )
