"""The ring of pixels around each pixel, turned to a position that doesn't depend on rotation."""

from functools import cache

import numpy as np

from texture_lightning.descriptors.compiling import kernel
from texture_lightning.descriptors.grey import power_sums
from texture_lightning.descriptors.tiles import as_bytes

# For each window: the ring's squared distances, and the s of its mask 2^(1 + s i).
WINDOWS = {3: ((1, 2), 1.0), 5: ((5, 8), 0.6), 7: ((10, 13), 0.4)}
# Dot products this close are equal. Their rounding error is a hundred times smaller.
_TIE = 1e-8
_PIXELS_IN_CACHE = 768


def aligned_rings(stack: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn each interior pixel's ring to the shift with the least dot product with the mask.

    Returns:
        A (tiles, ring + 1, pixels) uint8 array whose last row is the centre, and the count, sum
        and sum of squares of each row as a (3, tiles, ring + 1) array.
    """
    tiles, height, width = stack.shape
    offsets, margin = _ring(window) @ [width, 1], window // 2
    pixels = (height - 2 * margin) * (width - 2 * margin)
    rings = np.empty((tiles, len(offsets) + 1, pixels), np.uint8)
    _align(stack, margin, offsets, 2 ** WINDOWS[window][1], rings)
    sums = power_sums(as_bytes(rings.reshape(-1, 1, pixels))).reshape(2, tiles, -1)
    return rings, np.concatenate([np.full_like(sums[:1], pixels), sums])


@cache
def _ring(window: int) -> np.ndarray:
    """Return (row, column) offsets, anticlockwise from east."""
    square = np.argwhere(np.ones((window, window))) - window // 2
    ring = square[np.isin((square**2).sum(axis=1), WINDOWS[window][0])]
    return ring[np.argsort(np.arctan2(-ring[:, 0], ring[:, 1]) % (2 * np.pi))]


@kernel
def _align(
    stack: np.ndarray, margin: int, offsets: np.ndarray, ratio: float, rings: np.ndarray
) -> None:
    tiles, height, width = stack.shape
    size, rows, columns = len(offsets), height - 2 * margin, width - 2 * margin
    # Several rows run as one line, which vectorises well; the seams are then left out.
    step = max(1, _PIXELS_IN_CACHE // width)
    dots, words = np.empty((2, step * width)), np.empty((4, step * width), np.uint64)
    line = np.empty(step * width, np.uint8)
    for index in range(tiles):
        pixels = stack[index].ravel()
        for top in range(0, rows, step):
            start, count = (top + margin) * width + margin, min(step, rows - top)
            length = count * width - 2 * margin
            _least_shift(pixels, start, length, offsets, ratio, dots, words)
            for i in range(size + 1):
                if i < size:
                    word, shift = words[3 - (size - 1 - i) // 8], 8 * ((size - 1 - i) % 8)
                    for x in range(length):
                        line[x] = np.uint8(word[x] >> np.uint64(shift))
                else:
                    centres = pixels[start:]
                    for x in range(length):
                        line[x] = centres[x]
                for row in range(count):
                    found, out = line[row * width :], rings[index, i, (top + row) * columns :]
                    for x in range(columns):
                        out[x] = found[x]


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
