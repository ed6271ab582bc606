"""Check the tiles given to a descriptor, bring them to 8 bits, and cut large ones up."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from texture_lightning.data.io.bit_depth import Levels, apply_range, common_range, kind_of, measure
from texture_lightning.errors import InputError
from texture_lightning.parallel import spans

Tiles = np.ndarray | Sequence[np.ndarray]
"""An (n, height, width) stack, or a list of 2-D arrays whose sizes may differ."""


def as_stacks(tiles: Tiles) -> list[np.ndarray]:
    """Return the tiles in order, as uint8 (n, height, width) stacks of one size each.

    Deeper tiles of one kind, integer or float, share one range.
    """
    expected = "Expected grey tiles, as an (n, height, width) array or a list of 2-D arrays"
    if isinstance(tiles, np.ndarray) and tiles.dtype != object:
        if tiles.ndim != 3:
            raise InputError(f"{expected}, not shape {tiles.shape}. Pass one image as [image].")
        return _at_8_bits([np.asarray(tiles)]) if len(tiles) else []
    try:
        arrays = [np.asarray(tile) for tile in tiles]
    except (TypeError, ValueError):
        raise InputError(f"{expected}, not this {type(tiles).__name__}.") from None
    for index, tile in enumerate(arrays):
        if tile.ndim != 2:
            raise InputError(f"{expected}, but tile {index} has shape {tile.shape}.")
    runs = (list(run) for _, run in groupby(arrays, lambda tile: (tile.shape, tile.dtype)))
    return _at_8_bits([np.stack(run) if len(run) > 1 else run[0][None] for run in runs])


def as_bytes(stack: np.ndarray) -> np.ndarray:
    """Return a uint8 stack as contiguous and read-only."""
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


def _at_8_bits(stacks: list[np.ndarray]) -> list[np.ndarray]:
    kinds: dict[str, list[int]] = {}
    for index, stack in enumerate(stacks):
        if stack.dtype == np.uint8 or not stack.size:
            continue
        if stack.dtype.kind not in "buif" or not np.isfinite([stack.min(), stack.max()]).all():
            raise InputError(
                f"Tiles must hold finite real numbers. These {stack.dtype} ones don't."
            )
        kinds.setdefault("bool" if stack.dtype == bool else kind_of(stack), []).append(index)
    for kind, indices in kinds.items():
        found = measure([stacks[index] for index in indices])
        span = common_range([found], kind) if isinstance(found, Levels) else found
        for index in indices:
            rows = stacks[index].reshape(-1, stacks[index].shape[2])
            stacks[index] = apply_range(rows, span).reshape(stacks[index].shape)
    return stacks
