"""How a micrograph becomes tiles. Fit, test and predict all go through this one value."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import cv2
import numpy as np

from texture_lightning.data.io.options import ReadOptions
from texture_lightning.data.io.reader import MAX_PIXELS, to_grey
from texture_lightning.errors import InputError

Tiling = Literal["grid", "centre"]

# Multiples of 14, the default backbone's patch, with the networks' native 224 preferred on a tie.
_TILE_SIZES = sorted(range(168, 281, 14), key=lambda size: abs(size - 224))
MIN_TILE = 16


@dataclass(frozen=True)
class Preparation:
    """Reading, scale, colour, tiling and equalisation.

    Args:
        reading: How files become 8-bit pixels.
        resample_to: Micrometres a pixel of the tiles, or None to keep each image's own.
        colour: Whether tiles have three channels or one.
        tile_size: Side of a tile, or None for the whole image.
        tiling: All whole tiles from the top left, or up to four that meet at the centre.
        equalize: Whether each tile's histogram is equalised.
    """

    reading: ReadOptions = field(default_factory=ReadOptions)
    resample_to: float | None = None
    colour: bool = False
    tile_size: int | None = 224
    tiling: Tiling = "grid"
    equalize: bool = False

    @classmethod
    def from_entries(cls, entries: dict[str, Any]) -> Self:
        """Undo `asdict`."""
        return cls(**entries | {"reading": ReadOptions(**entries["reading"])})

    def scaled_shape(self, height: int, width: int, pixel_size: float) -> tuple[int, int]:
        """Return an image's size after resampling."""
        factor = 1 if self.resample_to is None else pixel_size / self.resample_to
        if np.isnan(factor):
            raise InputError(
                f"It can't be resampled to {self.resample_to:g} um a pixel, since its pixel size "
                "is unknown. Give that in a table's pixel_size column, or with --data.pixel_size "
                "(--pixel_size for predict and features)."
            )
        if height * width * factor**2 > MAX_PIXELS:
            raise InputError(
                f"Resampling a {width}x{height} image from {pixel_size:g} to {self.resample_to:g} "
                f"um a pixel gives over {MAX_PIXELS:,} pixels. Check that both are in micrometres."
            )
        return max(1, round(height * factor)), max(1, round(width * factor))

    def image(self, pixels: np.ndarray, pixel_size: float) -> np.ndarray:
        """Return `pixels` at the tiles' scale, in grey unless colour is kept."""
        if not self.colour:
            pixels = to_grey(pixels)
        height, width = self.scaled_shape(pixels.shape[0], pixels.shape[1], pixel_size)
        if (height, width) == pixels.shape[:2]:
            return pixels
        method = cv2.INTER_AREA if height < pixels.shape[0] else cv2.INTER_CUBIC
        return cv2.resize(pixels, (width, height), interpolation=method)

    def corners(self, height: int, width: int) -> list[tuple[int, int]]:
        """Return each tile's top left corner in a resampled image, row by row."""
        return [(top, left) for top in self._starts(height) for left in self._starts(width)]

    def tile(self, image: np.ndarray, top: int, left: int) -> np.ndarray:
        """Cut one (height, width, channels) tile. Mirroring fills what a small image lacks."""
        size = self.tile_size
        tile = np.atleast_3d(image if size is None else image[top : top + size, left : left + size])
        if size is not None and tile.shape[:2] != (size, size):
            missing = (0, size - tile.shape[0]), (0, size - tile.shape[1]), (0, 0)
            tile = np.pad(tile, missing, mode="symmetric")
        if self.equalize:
            # One curve for all channels keeps the tints.
            tile = cv2.equalizeHist(tile.reshape(len(tile), -1)).reshape(tile.shape)
        return tile.repeat(3, axis=2) if self.colour and tile.shape[2] == 1 else tile

    def _starts(self, length: int) -> range:
        if self.tile_size is None or length <= self.tile_size:
            return range(1)
        count, first = length // self.tile_size, 0
        if self.tiling == "centre":
            count = min(count, 2)
            first = (length - count * self.tile_size) // 2
        return range(first, first + count * self.tile_size, self.tile_size)


def fitting_tile_size(shapes: np.ndarray) -> int:
    """Choose a side near 224 whose grid wastes least of images of these (height, width) shapes."""
    shortest = int(np.median(shapes.min(axis=1)))
    sizes = [size for size in _TILE_SIZES if size <= shortest] or [max(shortest, MIN_TILE)]

    def covered(size: int) -> float:
        # An image that needs mirroring counts by the share of its tile that is real.
        shares = np.where(shapes < size, shapes / size, shapes // size * size / shapes)
        return round(float(shares.prod(axis=1).mean()), 2)

    return max(sizes, key=covered)
