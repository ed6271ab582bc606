"""Where tiles lie in an image, and how large they are."""

from itertools import product
from typing import Literal

import cv2
import numpy as np

from texture_lightning.data.io.boxes import bounding_box

Tiling = Literal["cover", "grid", "centre"]
Corner = tuple[int, int]

WINDOW = 336  # of a model of masks: a multiple of 14 and 16, its backbones' strides
MIN_TILE = 16
# Multiples of 14, the default backbone's patch, with the networks' native 224 preferred on a tie.
_TILE_SIZES = sorted(range(168, 281, 14), key=lambda size: abs(size - 224))
_COST_TIE = 1.05
_SLIVER = 32  # a remainder of a tile's side over this isn't worth another row of tiles
# Shares of a tile's area.
_MIN_GRID_VALID = 0.75
_MIN_WHOLE_GAINS = 0.04, 0.15, 0.15  # of the tiles that stand in for one that isn't wholly valid
_MIN_PARTIAL_GAIN = 0.25


def place_tiles(
    shape: tuple[int, int], size: int | None, tiling: Tiling, valid: np.ndarray | None = None
) -> list[Corner]:
    """Return each tile's (top, left), row by row.

    Args:
        shape: The image's height and width.
        size: A tile's side, or None for the whole image.
        tiling: How tiles are laid out.
        valid: The pixels that show the specimen, or None for all.
    """
    if size is None:
        return [(0, 0)]
    rows, columns = (_starts(length, size, tiling) for length in shape)
    corners = list(product(rows, columns))
    if valid is None:
        return corners
    if tiling != "cover":
        shares = valid_shares(valid, corners, size)
        if kept := [corners[number] for number in np.flatnonzero(shares >= _MIN_GRID_VALID)]:
            return kept
    return _cover(valid, size)


def valid_shares(valid: np.ndarray, corners: list[Corner], size: int | None) -> np.ndarray:
    """Return the share of each tile's pixels that are valid."""
    side = size or max(valid.shape)
    tiles = (valid[top : top + side, left : left + side] for top, left in corners)
    return np.array([np.count_nonzero(tile) / tile.size for tile in tiles])


def fitting_tile_size(shapes: np.ndarray, tiling: Tiling) -> int:
    """Choose a side near 224 for images of these (height, width) shapes.

    A cover gets the side that tiles the fewest pixels; a grid, the one that leaves out fewest.
    """
    shortest = int(np.median(shapes.min(axis=1)))
    sizes = [size for size in _TILE_SIZES if size <= shortest] or [max(shortest, MIN_TILE)]

    def covered(size: int) -> float:
        # An image that needs mirroring counts by the share of its tile that is real.
        shares = np.where(shapes < size, shapes / size, shapes // size * size / shapes)
        return round(float(shares.prod(axis=1).mean()), 2)

    if tiling != "cover":
        return max(sizes, key=covered)
    sizes += [shortest] * (MIN_TILE <= shortest <= max(_TILE_SIZES))
    costs = [_tiles_along(shapes, size).prod(axis=1).sum() * size**2 for size in sizes]
    return next(s for s, cost in zip(sizes, costs, strict=True) if cost <= _COST_TIE * min(costs))


def _tiles_along(length: np.ndarray | int, size: int) -> np.ndarray:
    return np.maximum(-((size // _SLIVER - length) // size), 1)


def _starts(length: int, size: int, tiling: Tiling) -> list[int]:
    if length <= size:
        return [0]
    count = int(_tiles_along(length, size)) if tiling == "cover" else length // size
    if tiling == "cover" and count * size > length:
        return np.linspace(0, length - size, count).round().astype(int).tolist()
    count = min(count, 2) if tiling == "centre" else count
    first = 0 if tiling == "grid" else (length - count * size) // 2
    return list(range(first, first + count * size, size))


def _cover(valid: np.ndarray, size: int) -> list[Corner]:
    """Cover the valid area, with wholly valid tiles wherever such reach."""
    tile = tuple(min(size, length) for length in valid.shape)
    rows, columns = (
        [
            min(span.start + at, length - side)
            for at in _starts(span.stop - span.start, size, "cover")
        ]
        for span, length, side in zip(bounding_box(valid), valid.shape, tile, strict=True)
    )
    cells = [np.s_[top : top + size, left : left + size] for top, left in product(rows, columns)]
    uncovered, corners, area = valid.copy(), [], tile[0] * tile[1]

    def take(top: int, left: int) -> None:
        corners.append((top, left))
        uncovered[top : top + size, left : left + size] = False

    def gain(cell: tuple[slice, slice]) -> float:
        return np.count_nonzero(uncovered[cell]) / area

    for cell in cells:
        if valid[cell].all():
            take(cell[0].start, cell[1].start)
    for cell in sorted(cells, key=gain, reverse=True):
        for least in _MIN_WHOLE_GAINS:
            if gain(cell) >= least and (best := _best_whole(valid, uncovered, cell, tile, least)):
                take(*best)
    for cell in sorted(cells, key=gain, reverse=True):
        if gain(cell) >= _MIN_PARTIAL_GAIN or not corners:
            take(cell[0].start, cell[1].start)
    return sorted(corners)


def _best_whole(
    valid: np.ndarray,
    uncovered: np.ndarray,
    cell: tuple[slice, slice],
    tile: tuple[int, ...],
    least: float,
) -> Corner | None:
    """Return the wholly valid tile that best covers what is left of a cell, if it gains `least`."""
    height, width = tile
    top, left = max(cell[0].start - height, 0), max(cell[1].start - width, 0)
    window = np.s_[top : cell[0].stop + height, left : cell[1].stop + width]

    def in_each_tile(mask: np.ndarray) -> np.ndarray:
        sums = cv2.integral(mask.view(np.uint8))
        sums = sums[height:] - sums[:-height]
        return sums[:, width:] - sums[:, :-width]

    own = np.zeros_like(uncovered[window])
    own[cell[0].start - top :, cell[1].start - left :][:height, :width] = uncovered[cell]
    gains = in_each_tile(own)
    helps = (in_each_tile(~valid[window]) == 0) & (gains >= least * height * width)
    if not helps.any():
        return None
    scores = (4 * gains + in_each_tile(uncovered[window])) * helps
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    return top + int(row), left + int(column)
