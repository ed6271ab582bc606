"""How a micrograph becomes tiles. Fit, test and predict all go through this one value."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import cv2
import numpy as np

from texture_lightning.data.io.boxes import RelativeBoxes
from texture_lightning.data.io.formats.pages import MAX_PIXELS
from texture_lightning.data.io.options import ReadOptions
from texture_lightning.data.io.reader import to_grey
from texture_lightning.data.io.regions import Masking
from texture_lightning.data.tiling import Corner, Tiling, place_tiles
from texture_lightning.errors import InputError


@dataclass(frozen=True)
class Preparation:
    """Reading, marks, scale, colour, tiling and equalisation.

    Args:
        reading: How files become 8-bit pixels.
        resample_to: Micrometres a pixel of the tiles, or None to keep each image's own.
        colour: Whether tiles have three channels or one.
        tile_size: Side of a tile, or None for the whole image.
        tiling: Tiles that cover the valid area, all whole tiles from the top left, or up to four
            that meet at the centre.
        equalize: Whether each tile's histogram is equalised.
        marks: Whether marks and blank surrounds are found and left out.
        shared_marks: Where the training images had marks in common. Every image loses these boxes,
            given as left, top, right and bottom in shares of its width and height.
        window: The side of the windows that a model of masks slides over each whole image.
    """

    reading: ReadOptions = field(default_factory=ReadOptions)
    resample_to: float | None = None
    colour: bool = False
    tile_size: int | None = 224
    tiling: Tiling = "cover"
    equalize: bool = False
    marks: bool = True
    shared_marks: RelativeBoxes = ()
    window: int | None = None

    @property
    def masking(self) -> Masking:
        """What is left out of every image."""
        return Masking(self.marks, self.shared_marks)

    @classmethod
    def from_entries(cls, entries: dict[str, Any]) -> Self:
        """Undo `asdict`."""
        return replace(cls(**entries), reading=ReadOptions(**entries["reading"]))

    def with_reading(self, **choices: Any) -> Self:
        """Return a copy with those fields of `reading` replaced whose choice isn't None."""
        chosen = {name: value for name, value in choices.items() if value is not None}
        return replace(self, reading=replace(self.reading, **chosen))

    def scaled_shape(self, height: int, width: int, pixel_size: float) -> tuple[int, int]:
        """Return an image's size after resampling."""
        factor = 1 if self.resample_to is None else pixel_size / self.resample_to
        if np.isnan(factor):
            raise InputError(
                f"It can't be resampled to {self.resample_to:g} um a pixel, since its pixel size "
                "is unknown. Give that in a table's pixel_size column, or with --data.pixel_size."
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

    def corners(self, height: int, width: int, valid: np.ndarray | None = None) -> list[Corner]:
        """Return each tile's top left corner in a resampled image, row by row."""
        return place_tiles((height, width), self.tile_size, self.tiling, valid)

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
