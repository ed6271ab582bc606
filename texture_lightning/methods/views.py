"""Degraded, zoomed views of training tiles, which teach a head what to ignore."""

import numpy as np

from texture_lightning.data.cache import content_key
from texture_lightning.data.degradation import training_view
from texture_lightning.data.image_set import ImageSet
from texture_lightning.descriptors.extraction import Extractor, extract
from texture_lightning.evaluation.linear_head import Views

# Solving takes time with the cube of the rows and views.
_MAX_VIEWS = 1000


class ViewSource:
    """Chooses the tiles of an image set that get a view: every other one, or fewer of very many.

    The choice ignores the split, so that all folds share the views' cached features.
    """

    def __init__(self, images: ImageSet) -> None:
        step = max(2, len(images.table) // _MAX_VIEWS)
        self.images = images
        self._thinned = images.with_manifest(images.manifest.assign(tile_step=step))
        tiles = self._thinned.table
        self._chosen = (tiles["micrograph"] % -(-len(tiles) // _MAX_VIEWS) == 0).to_numpy()
        self._originals = images.ids_of(tiles)

    def views(self, extractor: Extractor, ids: np.ndarray, rows: np.ndarray) -> Views | None:
        """Return the views of the ascending training `ids`, given the row that each is part of."""
        own = np.flatnonzero(self._chosen & np.isin(self._originals, ids))
        if not len(own):
            return None

        def compute(tiles: list[np.ndarray]) -> list[np.ndarray]:
            pixels, zooms = zip(*map(training_view, tiles), strict=True)
            return [np.c_[extractor.compute(list(pixels))[0], np.float32(zooms)]]

        viewer = Extractor("Views", [content_key("views", extractor.keys[0])], compute)
        found, originals = extract(self._thinned, viewer, own), self._originals[own]
        unchanged = extract(self.images, extractor, originals)
        return Views(found[:, :-1], unchanged, found[:, -1], rows[ids.searchsorted(originals)])
