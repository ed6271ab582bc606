"""Check the tiles given to a descriptor, bring them to 8 bits, and cut large ones up."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from texture_lightning.data.io.bit_depth import to_8_bits
from texture_lightning.descriptors.parallel import spans
from texture_lightning.errors import InputError

Tiles = np.ndarray | Sequence[np.ndarray]
"""An (n, height, width) stack, or a list of 2-D arrays whose sizes may differ."""


def as_stacks(tiles: Tiles) -> list[np.ndarray]:
    """Return the tiles in order, as (n, height, width) stacks of one size and type each."""
    expected = "Expected grey tiles, as an (n, height, width) array or a list of 2-D arrays"
    if isinstance(tiles, np.ndarray) and tiles.dtype != object:
        if tiles.ndim != 3:
            raise InputError(f"{expected}, not shape {tiles.shape}. Pass one image as [image].")
        return [np.asarray(tiles)] if len(tiles) else []
    try:
        arrays = [np.asarray(tile) for tile in tiles]
    except (TypeError, ValueError):
        raise InputError(f"{expected}, not this {type(tiles).__name__}.") from None
    for index, tile in enumerate(arrays):
        if tile.ndim != 2:
            raise InputError(f"{expected}, but tile {index} has shape {tile.shape}.")
    runs = (list(run) for _, run in groupby(arrays, lambda tile: (tile.shape, tile.dtype)))
    return [np.stack(run) if len(run) > 1 else run[0][None] for run in runs]


def as_bytes(stack: np.ndarray) -> np.ndarray:
    """Return the stack as contiguous, read-only uint8, judging each tile's depth on its own."""
    if stack.dtype != np.uint8:
        if stack.dtype.kind not in "buif" or not np.isfinite([stack.min(), stack.max()]).all():
            raise InputError(
                f"Tiles must hold finite real numbers. These {stack.dtype} ones don't."
            )
        stack = np.stack([to_8_bits(tile) for tile in stack])
    stack = np.ascontiguousarray(stack).view()
    stack.flags.writeable = False  # one array type, so each kernel compiles once
    return stack


def strips(stack: np.ndarray, overlap: int, pixels: int) -> list[np.ndarray]:
    """Cut tiles into bands of about `pixels` that share `overlap` rows with the next.

    A window of `overlap + 1` rows then fits in exactly one band at each position.
    """
    _, height, width = stack.shape
    bands = spans(height - overlap, max(overlap, pixels // width))
    return [as_bytes(stack[:, rows.start : rows.stop + overlap]) for rows in bands]
