"""Keeps tiles' filter responses while folds learn one dictionary after another."""

from typing import Any

import numpy as np

from texture_lightning.data.image_set import ImageSet
from texture_lightning.descriptors.extraction import grey_tiles
from texture_lightning.descriptors.parallel import parallel_map

_BUDGET_BYTES = 1.5e9


class MapMemo:
    """The maps of one image set, for a descriptor that has `maps` and `pool`.

    It fills once and never evicts, since every fold asks for all tiles.
    """

    def __init__(self, images: ImageSet) -> None:
        self.images, self._bytes = images, 0
        self._maps: dict[int, np.ndarray] = {}

    def features(self, descriptor: Any, ids: np.ndarray) -> np.ndarray:
        """Return the fitted descriptor's features of these tiles."""

        def describe(tile_id: int) -> np.ndarray:
            if (maps := self._maps.get(tile_id)) is None:
                maps = descriptor.maps(grey_tiles([self.images.tile(tile_id)])[0])
                if self._bytes < _BUDGET_BYTES:
                    self._maps[tile_id], self._bytes = maps, self._bytes + maps.nbytes
            return descriptor.pool(maps)

        with descriptor.session():
            return np.array(list(parallel_map(describe, ids.tolist())))
