"""Features of an image set's tiles: cached by micrograph, batched, and divided among ranks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone

from texture_lightning.console import progress
from texture_lightning.data.averaging import average_tiles
from texture_lightning.data.cache import content_key
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.reader import to_grey
from texture_lightning.descriptors.base import Descriptor
from texture_lightning.errors import InputError
from texture_lightning.parallel import spans
from texture_lightning.ranks import divide

_BATCH_PIXELS = 2**22
_DICTIONARY_TILES = 128


@dataclass(frozen=True)
class Extractor:
    """A function from a list of (height, width, channels) tiles to one or more feature arrays.

    Args:
        name: What the progress bar calls it.
        keys: Each array's identity in the cache; none to keep nothing. Only the first array is
            returned. Others are by-products, kept for whoever asks for them next.
        compute: The function.
    """

    name: str
    keys: Sequence[str]
    compute: Callable[[list[np.ndarray]], Sequence[np.ndarray]]

    def by_product(self, index: int) -> "Extractor":
        """Return an extractor of another of the arrays, which finds what this one has kept."""
        order = [index, *(other for other in range(len(self.keys)) if other != index)]

        def compute(tiles: list[np.ndarray]) -> list[np.ndarray]:
            arrays = self.compute(tiles)
            return [arrays[position] for position in order]

        return Extractor(self.name, [self.keys[position] for position in order], compute)


def grey_tiles(tiles: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return (height, width, channels) tiles as descriptors take them."""
    return [tile[..., 0] if tile.shape[2] == 1 else to_grey(tile) for tile in tiles]


def fitted_on(descriptor: Descriptor, images: ImageSet, ids: np.ndarray, seed: int) -> Descriptor:
    """Check a descriptor against the images, and fit a copy to a sample of `ids` if it learns."""
    smallest = int(images.shapes.min(axis=1).argmin())
    try:
        descriptor.check(grey_tiles(images.tiles_of(smallest)[:1]))
    except InputError as error:
        raise InputError(f"{images.manifest['path'][smallest]}: {error}") from error
    if not descriptor.learns:
        return descriptor
    sample = np.random.default_rng(seed).permutation(ids)[:_DICTIONARY_TILES]
    return clone(descriptor).fit(grey_tiles([images.tile(tile_id) for tile_id in sample]))


def descriptor_extractor(descriptor: Descriptor) -> Extractor:
    """Wrap a fitted descriptor. What depends on one fold's dictionary isn't worth caching."""
    keys = [] if descriptor.learns else [descriptor.cache_key()]
    return Extractor(
        type(descriptor).__name__, keys, lambda tiles: [descriptor.transform(grey_tiles(tiles))]
    )


def extract(
    images: ImageSet, extractor: Extractor, ids: np.ndarray, runs: np.ndarray | None = None
) -> np.ndarray:
    """Return a row of features for each of the ascending tile `ids`.

    Args:
        images: The tiles.
        extractor: What to compute.
        ids: Which tiles.
        runs: A number for each tile. Those of a micrograph that share one get a single, mean row,
            so that all tiles' features are never in memory at once.
    """
    tiles = images.table.iloc[ids]
    places, numbers = tiles.groupby("micrograph").indices, tiles["tile"].to_numpy()
    weights = pd.DataFrame({"valid": tiles["valid"].to_numpy(), "run": runs})
    averaged = runs is not None and len(np.unique(runs)) < len(ids)

    def work(micrographs: Sequence[int]) -> list[np.ndarray]:
        found = {}
        for micrograph, features in _features(images, extractor, micrographs):
            own = places[micrograph]
            rows = features[numbers[own]]
            found[micrograph] = average_tiles(rows, weights.iloc[own], "run") if averaged else rows
        return [found[micrograph] for micrograph in micrographs]

    return np.concatenate(divide(list(places), work))


def _features(
    images: ImageSet, extractor: Extractor, micrographs: Sequence[int]
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each micrograph with the features of all its tiles, in no fixed order."""
    waiting: dict[int, list[np.ndarray]] = {}
    pixels = 0
    for micrograph in progress(micrographs, extractor.name):
        keys = _keys(images, extractor, micrograph)
        if keys and (cached := images.cache.get(keys[0])) is not None:
            yield micrograph, cached
            continue
        waiting[micrograph] = tiles = images.tiles_of(micrograph)
        pixels += len(tiles) * tiles[0].size
        if pixels >= _BATCH_PIXELS:
            yield from _compute(images, extractor, waiting)
            waiting, pixels = {}, 0
    if waiting:
        yield from _compute(images, extractor, waiting)


def _compute(
    images: ImageSet, extractor: Extractor, waiting: dict[int, list[np.ndarray]]
) -> Iterator[tuple[int, np.ndarray]]:
    every = [tile for tiles in waiting.values() for tile in tiles]
    # A mosaic goes in parts, as thousands of small outputs held at once would fragment the heap.
    at_once = max(1, 2 * _BATCH_PIXELS // every[0].size)
    parts = [extractor.compute(every[span]) for span in spans(len(every), at_once)]
    arrays = [np.concatenate(own) for own in zip(*parts, strict=True)]
    start = 0
    for micrograph, tiles in waiting.items():
        own = slice(start, start := start + len(tiles))
        for key, array in zip(_keys(images, extractor, micrograph), arrays, strict=False):
            images.cache.put(key, array[own])
        yield micrograph, arrays[0][own]


def _keys(images: ImageSet, extractor: Extractor, micrograph: int) -> list[str]:
    return [content_key(key, images.key(micrograph)) for key in extractor.keys]
