"""Check the tiles given to a descriptor, bring them to 8 bits, and cut large ones up."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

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
        stack = np.stack([_to_eight_bits(tile) for tile in stack])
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


def _to_eight_bits(tile: np.ndarray) -> np.ndarray:
    if tile.dtype.kind not in "buif":
        raise InputError(f"Tiles must hold real numbers, not {tile.dtype}.")
    low, high = float(tile.min()), float(tile.max())
    if not 0 <= low <= high < 2**16:  # NaN fails too
        raise InputError(
            f"A tile's values run from {low:g} to {high:g}. "
            "Scale them to lie within 0 to 1, 0 to 255 or 0 to 65535."
        )
    if tile.dtype.kind in "bf":
        tile = np.rint(tile * np.float32(255 if high <= 1 else 1)).clip(max=2**16 - 1)
    levels = tile.astype(np.uint16, copy=False)
    bits = next(bits for bits in (8, 12, 16) if round(high) < 2**bits or bits == 16)
    # A dark tile of a widened 8-bit image fits in 12 bits, but its levels give it away.
    if bits == 12 and not all((levels % step).any() for step in (256, 257)):
        bits = 16
    return (levels >> (bits - 8)).astype(np.uint8)
