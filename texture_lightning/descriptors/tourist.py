"""Histograms of the lengths of deterministic tourist walks."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.compiling import kernel
from texture_lightning.descriptors.settings import check_choices, check_wholes
from texture_lightning.parallel import parallel_sum, spans

_BINS = 4
# Clockwise from north, as (row, column).
_MOVES = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])
_EVERY_BYTE = np.uint64(0x0101010101010101)
_OUTSIDE = 256 * 8
_STRIP_PIXELS = 2**18
_WALKERS = 1024


class TouristWalk(Descriptor):
    """How soon walks that follow the least or the greatest contrast fall into a cycle.

    From every pixel a walker steps to the 8-neighbour with the least (or greatest) absolute grey
    difference that is not among its last mu positions, the current one included. Ties go to the
    first neighbour clockwise from north. The walk reaches a cycle of period p after t steps, or
    gets stuck. The features are the shares of walks with t + p = mu + 1 to mu + 4.

    Backes, Gonçalves, Martinez and Bruno (2010), Texture analysis and classification using
    deterministic tourist walk.

    Args:
        memories: The values of mu. With 0 the walker may stay put, and does so in a tie.
        rules: Either or both of min and max.

    Example:
        >>> tile = np.array([[0, 1], [10, 30]], np.uint8)
        >>> TouristWalk(memories=[1], rules=["min"]).transform([tile])
        array([[0.5 , 0.25, 0.25, 0.  ]])
    """

    def __init__(
        self, memories: Sequence[int] = (0, 1, 2, 3, 4, 5), rules: Sequence[str] = ("min", "max")
    ) -> None:
        self.memories = memories
        self.rules = rules

    def _check_settings(self) -> None:
        check_wholes("TouristWalk memories", self.memories, 0, 7)
        check_choices("TouristWalk rules", self.rules, ("min", "max"))

    def _minimum_size(self) -> int:
        return 2

    def _feature_names(self) -> list[str]:
        return [
            f"tourist_{rule}_mu{memory}_h{memory + 1 + length}"
            for rule in self.rules
            for memory in self.memories
            for length in range(_BINS)
        ]

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        return np.array([self._count(tile) for tile in stack]) / stack[0].size

    def _count(self, tile: np.ndarray) -> np.ndarray:
        height, width = tile.shape
        reach = 2 * max(self.memories) + _BINS

        def count(rows: slice) -> np.ndarray:
            top = max(0, rows.start - reach)
            strip = tile[top : rows.stop + reach]
            first, last = (rows.start - top) * width, (rows.stop - top) * width
            counts = []
            for rule in self.rules:
                choices, eager_choices = _rank_neighbours(strip, rule == "max")
                for memory in map(int, self.memories):
                    ranked = choices if memory else eager_choices
                    counts.append(_walk(ranked, width, first, last, memory, _barred(memory)))
            return np.concatenate(counts)

        return parallel_sum(count, spans(height, max(4 * reach, _STRIP_PIXELS // width)))


@cache
def _barred(memory: int) -> np.ndarray:
    """Return a bit for each move that would revisit a remembered pixel.

    The table is indexed by how many earlier moves are remembered, and by those moves as octal
    digits with the latest last.
    """
    depth = max(memory - 1, 0)
    histories = np.arange(8**depth)
    barred = np.zeros((depth + 1, len(histories)), np.uint8)
    place = np.zeros((len(histories), 2), np.int64)
    for back in range(depth):
        place -= _MOVES[histories >> 3 * back & 7]
        is_there = (place[:, None] == _MOVES).all(axis=2)
        barred[back + 1] = barred[back] | np.packbits(is_there, axis=1, bitorder="little")[:, 0]
    return barred


@kernel
def _rank_neighbours(tile: np.ndarray, greatest: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return a word for each pixel, whose byte k has the bit of its k-th choice of move.

    In the second array the word is 0 where no move is better than staying.
    """
    height, width = tile.shape
    choices, eager_choices = np.zeros(tile.size, np.uint64), np.zeros(tile.size, np.uint64)
    keys = np.empty((8, width), np.int32)
    for y in range(height):
        keys[:] = _OUTSIDE
        for move in range(8):
            down, right = _MOVES[move, 0], _MOVES[move, 1]
            if 0 <= y + down < height:
                left = max(0, -right)
                here, there, key = tile[y, left:], tile[y + down, left + right :], keys[move, left:]
                for x in range(width - abs(right)):
                    contrast = abs(np.int32(here[x]) - np.int32(there[x]))
                    key[x] = 8 * (255 - contrast if greatest else contrast) + move
        words, eager_words = choices[y * width :], eager_choices[y * width :]
        for move in range(8):
            key = keys[move]
            for x in range(width):
                rank = 0
                for other in range(8):
                    rank += keys[other, x] < key[x]
                words[x] |= np.uint64(key[x] < _OUTSIDE) << np.uint64(8 * rank + move)
        if greatest:
            for x in range(width):
                best = _OUTSIDE
                for move in range(8):
                    best = min(best, keys[move, x])
                eager_words[x] = words[x] if best < 8 * 255 else np.uint64(0)
    return choices, eager_choices


@kernel
def _walk(
    choices: np.ndarray, width: int, first: int, last: int, memory: int, barred: np.ndarray
) -> np.ndarray:
    """Count the walks from pixels `first` to `last` in each bin.

    Many walkers go in step and nothing branches, so their memory reads overlap.
    """
    # Both are indexed by a move's bit. No bit means no move.
    stride, digit = np.zeros(256, np.int32), np.zeros(256, np.uint32)
    for move in range(8):
        stride[1 << move], digit[1 << move] = _MOVES[move, 0] * width + _MOVES[move, 1], move
    state = max(memory, 1)
    steps = memory + _BINS + state - 1
    path = np.empty((steps + 1, _WALKERS), np.uint32)
    history = np.zeros(_WALKERS, np.uint32)
    remembered = np.uint32(barred.shape[1] - 1)
    counts = np.zeros(_BINS, np.int64)
    for start in range(first, last, _WALKERS):
        walkers = min(_WALKERS, last - start)
        for w in range(walkers):
            path[0, w] = start + w
        for step in range(steps):
            here, there, bars = path[step], path[step + 1], barred[min(step, len(barred) - 1)]
            for w in range(walkers):
                free = choices[here[w]] & ~(np.uint64(bars[history[w]]) * _EVERY_BYTE)
                # Isolate the lowest set bit, then gather the bytes in the top one.
                bit = (free & (~free + np.uint64(1))) * _EVERY_BYTE >> np.uint64(56)
                there[w] = here[w] + stride[bit]
                history[w] = (history[w] << np.uint32(3) | digit[bit]) & remembered
        _count_cycles(path, walkers, memory, counts)
    return counts


@kernel
def _count_cycles(path: np.ndarray, walkers: int, memory: int, counts: np.ndarray) -> None:
    """Count each walk under the first time that its remembered positions come round again."""
    is_open, difference = np.ones(walkers, np.uint32), np.empty(walkers, np.uint32)
    if memory:  # then only a stuck walker stays put
        for step in range(len(path) - 1):
            here, there = path[step], path[step + 1]
            for w in range(walkers):
                is_open[w] &= np.uint32(here[w] != there[w])
    for length in range(_BINS):
        for transient in range(length + 1):
            difference[:] = 0
            for k in range(max(memory, 1)):
                before, after = path[transient + k], path[memory + 1 + length + k]
                for w in range(walkers):
                    difference[w] |= before[w] ^ after[w]
            closed = np.int64(0)
            for w in range(walkers):
                closes = is_open[w] & np.uint32(difference[w] == 0)
                is_open[w] ^= closes
                closed += np.int64(closes)
            counts[length] += closed
