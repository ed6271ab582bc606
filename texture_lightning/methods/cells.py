"""A micrograph as a set of cells: small squares, each with a feature vector."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from texture_lightning.data.image_set import ImageSet

_MAX_WIDTH = 1024
_MAP_PIXELS_PER_CELL = 4
_SMOOTHING = 0.7  # in cells


@dataclass(frozen=True)
class Cells:
    """The cells of one micrograph that lie on the specimen.

    Attributes:
        vectors: (cells, width) features.
        tile_vectors: (tiles, width) means over each tile's cells.
        places: (cells, 2) rows and columns of their centres, counted in cells.
        size: The micrograph's height and width, counted in cells.
    """

    vectors: np.ndarray
    tile_vectors: np.ndarray
    places: np.ndarray
    size: np.ndarray

    def smooth(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Blur a value of each cell over its neighbours.

        Returns:
            The value at each cell, and a coarse map of the micrograph that is 0 far from any cell.
        """
        shape = np.ceil(self.size * _MAP_PIXELS_PER_CELL).astype(int)
        at = tuple(np.minimum((self.places * _MAP_PIXELS_PER_CELL).astype(int), shape - 1).T)
        sums = np.zeros((*shape, 2), np.float32)
        np.add.at(sums, at, np.c_[values, np.ones(len(values))])
        sigma = _SMOOTHING * _MAP_PIXELS_PER_CELL
        sums = cv2.GaussianBlur(sums, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
        smoothed = sums[..., 0] / sums[..., 1].clip(1e-4)
        return smoothed[at], smoothed


def thinned(features: np.ndarray) -> np.ndarray:
    """Keep evenly spaced columns of very wide features, which would swell a checkpoint."""
    return features[:, :: max(1, -(-features.shape[1] // _MAX_WIDTH))]


def micrograph_cells(grids: np.ndarray, images: ImageSet, ids: np.ndarray) -> Iterator[Cells]:
    """Yield each micrograph's cells, given the (tiles, n, n, width) `grids` of the tiles `ids`."""
    tiles, n = images.table.iloc[ids], grids.shape[1]
    corners, offsets = tiles[["top", "left"]].to_numpy(), np.indices((n, n)).reshape(2, -1).T + 0.5
    for micrograph, own in tiles.groupby("micrograph").indices.items():
        shape = images.shapes[micrograph]
        side = (images.preparation.tile_size or shape) / n
        centres = (corners[own, None] + offsets * side).reshape(-1, 2)
        # The others show what was filled in for a mark, or mirrored to complete a tile.
        shown = (centres < shape).all(axis=1)
        shown[shown] = images.valid(micrograph)[tuple(centres[shown].astype(int).T)]
        if n == 1 or not shown.any():
            shown[:] = True
        vectors = grids[own].reshape(len(own), n * n, -1).astype(np.float32)
        yield Cells(
            vectors.reshape(len(centres), -1)[shown],
            vectors.mean(axis=1),
            centres[shown] / side,
            shape / side,
        )
