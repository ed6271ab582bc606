"""Keeps tiles' filter responses while folds learn one dictionary after another."""

from typing import Any

import numpy as np

from texture_lightning.data.image_set import ImageSet
from texture_lightning.descriptors.extraction import grey_tiles
from texture_lightning.parallel import parallel_map

_BUDGET_BYTES = 1.5e9


class MapMemo:
    """Tiles' maps under one descriptor that has `maps` and `pool`, whatever its dictionary.

    A tile is known by its content, so another image set that holds it finds its maps too. The memo
    fills once and never evicts, since every fold asks for all tiles.
    """

    def __init__(self) -> None:
        self._maps: dict[tuple[str, int], np.ndarray] = {}
        self._bytes = 0

    def features(self, descriptor: Any, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        """Return the fitted descriptor's features of these tiles."""
        micrographs, numbers = (images.table[name].to_numpy() for name in ("micrograph", "tile"))
        keys = {own: images.key(own) for own in np.unique(micrographs[ids])}

        def describe(tile_id: int) -> np.ndarray:
            key = keys[micrographs[tile_id]], numbers[tile_id]
            if (maps := self._maps.get(key)) is None:
                maps = descriptor.maps(grey_tiles([images.tile(tile_id)])[0])
                if self._bytes < _BUDGET_BYTES:
                    self._maps[key], self._bytes = maps, self._bytes + maps.nbytes
            return descriptor.pool(maps)

        with descriptor.session():
            return np.array(list(parallel_map(describe, ids.tolist())))
