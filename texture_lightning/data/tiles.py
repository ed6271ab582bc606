"""The tiles of a data set, cut on demand from memory-mapped images."""

import numpy as np
import pandas as pd

from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.io.survey import decoded_pixels
from texture_lightning.data.preparation import Preparation


class TileStore:
    """Numbers every tile of a surveyed manifest and serves its pixels.

    Attributes:
        table: One row a tile, indexed by tile id: `micrograph` (its manifest row), `tile` (its
            number within that), and the manifest's `path`, `target`, `specimen` and `field`.
    """

    def __init__(self, manifest: pd.DataFrame, preparation: Preparation, cache: Cache) -> None:
        self.manifest, self.preparation, self.cache = manifest, preparation, cache
        self._sources = list(
            zip(manifest["file"], manifest["digest"], manifest["pixel_size"], strict=True)
        )
        self.shapes = scaled_shapes(manifest, preparation)
        self._corners = [preparation.corners(*shape) for shape in self.shapes.tolist()]
        counts = [len(corners) for corners in self._corners]
        self._owner = np.repeat(np.arange(len(manifest)), counts)
        self._number = np.concatenate([np.arange(count) for count in counts])
        shared = manifest.filter(["path", "target", "specimen", "field"]).iloc[self._owner]
        self.table = shared.reset_index(drop=True).assign(micrograph=self._owner, tile=self._number)

    def key(self, micrograph: int) -> str:
        """Return a cache key that changes whenever a micrograph's tiles would."""
        digest = self._sources[micrograph][1]
        return content_key(digest, self.shapes[micrograph], self.preparation)

    def count(self, micrograph: int) -> int:
        """Return how many tiles a micrograph has."""
        return len(self._corners[micrograph])

    def tile(self, tile_id: int) -> np.ndarray:
        """Return one (height, width, channels) tile."""
        micrograph = self._owner[tile_id]
        corner = self._corners[micrograph][self._number[tile_id]]
        return self.preparation.tile(self._image(micrograph), *corner)

    def tiles_of(self, micrograph: int) -> list[np.ndarray]:
        """Return all tiles of a micrograph."""
        image = self._image(micrograph)
        return [self.preparation.tile(image, *corner) for corner in self._corners[micrograph]]

    def _image(self, micrograph: int) -> np.ndarray:
        file, digest, pixel_size = self._sources[micrograph]

        def prepare() -> np.ndarray:
            pixels = decoded_pixels(file, digest, self.preparation.data_bar, self.cache)
            return self.preparation.image(pixels, pixel_size)

        if self.preparation.resample_to is None:
            return prepare()
        return self.cache.fetch(self.key(micrograph), prepare)


def scaled_shapes(manifest: pd.DataFrame, preparation: Preparation) -> np.ndarray:
    """Return each micrograph's (height, width) after resampling."""
    sizes = zip(manifest["height"], manifest["width"], manifest["pixel_size"], strict=True)
    return np.array([preparation.scaled_shape(*size) for size in sizes])
