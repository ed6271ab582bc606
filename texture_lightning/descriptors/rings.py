"""The ring of pixels around each pixel, turned to a position that doesn't depend on rotation."""

from functools import cache

import numpy as np

from texture_lightning.descriptors.parallel import kernel

# For each window: the ring's squared distances, and the s of its mask 2^(1 + s i).
WINDOWS = {3: ((1, 2), 1.0), 5: ((5, 8), 0.6), 7: ((10, 13), 0.4)}
# Dot products this close are equal. Their rounding error is a hundred times smaller.
_TIE = 1e-8
_PIXELS_IN_CACHE = 512


def aligned_rings(tile: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn each interior pixel's ring to the shift with the least dot product with the mask.

    Returns:
        A (ring + 1, pixels) uint8 array whose last row is the centre, and the count, sum and
        sum of squares of each row as a (3, ring + 1) array.
    """
    offsets = _ring(window) @ [tile.shape[1], 1]
    return _align(tile, window // 2, offsets, 2 ** WINDOWS[window][1])


@cache
def _ring(window: int) -> np.ndarray:
    """Return (row, column) offsets, anticlockwise from east."""
    square = np.argwhere(np.ones((window, window))) - window // 2
    ring = square[np.isin((square**2).sum(axis=1), WINDOWS[window][0])]
    return ring[np.argsort(np.arctan2(-ring[:, 0], ring[:, 1]) % (2 * np.pi))]


@kernel
def _align(
    tile: np.ndarray, margin: int, offsets: np.ndarray, ratio: float
) -> tuple[np.ndarray, np.ndarray]:
    size, pixels = len(offsets), tile.ravel()
    rows, columns = tile.shape[0] - 2 * margin, tile.shape[1] - 2 * margin
    rings = np.empty((size + 1, rows * columns), np.uint8)
    dots = np.empty((2, _PIXELS_IN_CACHE))
    words = np.empty((4, _PIXELS_IN_CACHE), np.uint64)
    for row in range(rows):
        for left in range(0, columns, _PIXELS_IN_CACHE):
            start = (row + margin) * tile.shape[1] + margin + left
            length = min(_PIXELS_IN_CACHE, columns - left)
            _least_shift(pixels, start, length, offsets, ratio, dots, words)
            for i in range(size):
                from_end = size - 1 - i
                word, shift = words[3 - from_end // 8], np.uint64(8 * (from_end % 8))
                out = rings[i, row * columns + left :]
                for x in range(length):
                    out[x] = np.uint8(word[x] >> shift)
            out, centre = rings[size, row * columns + left :], pixels[start:]
            for x in range(length):
                out[x] = centre[x]
    sums = np.empty((3, size + 1))
    for i in range(size + 1):
        total = squares = 0
        for x in range(rows * columns):
            level = np.int64(rings[i, x])
            total += level
            squares += level * level
        sums[0, i], sums[1, i], sums[2, i] = rows * columns, total, squares
    return rings, sums


@kernel
def _least_shift(
    pixels: np.ndarray,
    start: int,
    length: int,
    offsets: np.ndarray,
    ratio: float,
    dots: np.ndarray,
    words: np.ndarray,
) -> None:
    """Leave each pixel's chosen ring in `words[2:]`, as the bytes of a 128-bit number.

    Comparing those numbers is the lexicographic order that breaks ties. The mask is geometric,
    so each shift's dot product follows from the one before in a single step.
    """
    size = len(offsets)
    dot, least = dots[0], dots[1]
    high, low, least_high, least_low = words[0], words[1], words[2], words[3]
    byte, top_byte = np.uint64(8), np.uint64(56)
    kept = np.uint64(0)
    for _ in range(size - 8):
        kept = kept << byte | np.uint64(255)
    for x in range(length):
        dot[x], least[x], high[x], low[x] = 0, np.inf, 0, 0
    for i in range(size):
        levels, weight = pixels[start + offsets[i] :], ratio**i
        for x in range(length):
            dot[x] += weight * levels[x]
            high[x] = high[x] << byte | low[x] >> top_byte
            low[x] = low[x] << byte | np.uint64(levels[x])
    shrink, front_to_back = 1 / ratio, ratio**size - 1
    for i in range(size):
        levels = pixels[start + offsets[i] :]
        for x in range(length):
            d = (dot[x] + front_to_back * levels[x]) * shrink
            h = (high[x] << byte | low[x] >> top_byte) & kept
            w = low[x] << byte | np.uint64(levels[x])
            dot[x], high[x], low[x] = d, h, w
            is_earlier = (h < least_high[x]) | ((h == least_high[x]) & (w < least_low[x]))
            wins = d < least[x] + (_TIE if is_earlier else -_TIE)
            least[x] = d if wins else least[x]
            least_high[x] = h if wins else least_high[x]
            least_low[x] = w if wins else least_low[x]
