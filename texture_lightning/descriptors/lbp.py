"""Histograms of uniform local binary patterns."""

import math
from functools import lru_cache

import numpy as np

from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.compiling import kernel
from texture_lightning.descriptors.settings import check_number, check_whole
from texture_lightning.descriptors.tiles import strips
from texture_lightning.parallel import parallel_sum

# Interpolation is in integers, so ties fall the same way on every processor.
_ONE = 2**22
# The most that rounding four weights can move a sum. Anything closer to the centre is a tie.
_TIE = 4 * 255 // 2
_PIXELS_IN_CACHE = 4096


class LBP(Descriptor):
    """The shares of uniform local binary patterns among a tile's interior pixels.

    Bit k of a pixel's pattern is set where the k-th point on a circle around it, anticlockwise
    from east and interpolated bilinearly, is at least as bright as the pixel. A pattern is uniform
    if its set bits form one arc. Each of those has a bin, and all others share the last.
    The order is that of scikit-image's `nri_uniform`, or `uniform` if rotation invariant.

    Ojala, Pietikäinen and Mäenpää (2002), Multiresolution gray-scale and rotation invariant
    texture classification with local binary patterns.

    Args:
        radius: The circle's radius in pixels.
        neighbours: The number of points on the circle.
        rotation_invariant: Whether arcs of one length share a bin.

    Example:
        >>> ramp = np.tile(np.arange(4, dtype=np.uint8), (4, 1))
        >>> LBP(rotation_invariant=True).transform([ramp])
        array([[0., 0., 0., 0., 0., 1., 0., 0., 0., 0.]])
    """

    _batch_pixels = 2**19

    def __init__(
        self, radius: float = 1.0, neighbours: int = 8, rotation_invariant: bool = False
    ) -> None:
        self.radius = radius
        self.neighbours = neighbours
        self.rotation_invariant = rotation_invariant

    def _check_settings(self) -> None:
        check_number("LBP radius", self.radius, 0.5, 1024)
        check_whole("LBP neighbours", self.neighbours, 2, 24)

    def _minimum_size(self) -> int:
        return 2 * math.ceil(self.radius) + 1

    def _feature_names(self) -> list[str]:
        arcs = _uniform_arcs(self.neighbours, self.rotation_invariant)
        return [f"lbp_{name}" for name in [*arcs, "other"]]

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        margin = math.ceil(self.radius)
        offsets, weights = _circle(self.radius, self.neighbours, stack.shape[2])
        bins = _bin_of_pattern(self.neighbours, self.rotation_invariant)
        width = len(_uniform_arcs(self.neighbours, self.rotation_invariant)) + 1
        counts = parallel_sum(
            lambda strip: _count_patterns(strip, margin, offsets, weights, bins, width),
            strips(stack, 2 * margin, self._batch_pixels),
        )
        return counts / counts.sum(axis=1, keepdims=True)


@lru_cache(maxsize=8)
def _uniform_arcs(neighbours: int, rotation_invariant: bool) -> dict[str, list[int]]:
    """Return the name and the patterns of each bin but the last."""
    full = 2**neighbours - 1
    arcs = {"ones0": [0]}
    for ones in range(1, neighbours):
        for turn in range(neighbours):
            start = -turn % neighbours
            shifted = (2**ones - 1) << start
            name = f"ones{ones}" if rotation_invariant else f"ones{ones}_from{start}"
            arcs.setdefault(name, []).append((shifted | shifted >> neighbours) & full)
    return arcs | {f"ones{neighbours}": [full]}


@lru_cache(maxsize=4)
def _bin_of_pattern(neighbours: int, rotation_invariant: bool) -> np.ndarray:
    arcs = _uniform_arcs(neighbours, rotation_invariant)
    bins = np.full(2**neighbours, len(arcs), np.uint16)
    for index, patterns in enumerate(arcs.values()):
        bins[patterns] = index
    return bins


@lru_cache(maxsize=8)
def _circle(radius: float, neighbours: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat offsets and the weights of the four pixels around each point."""
    angles = 2 * np.pi * np.arange(neighbours) / neighbours
    points = (radius * np.array([-np.sin(angles), np.cos(angles)])).round(12)
    rows, columns = np.stack([np.floor(points), np.ceil(points)], axis=-1).astype(np.int64)
    down, right = np.stack([1 - points % 1, points % 1], axis=-1)
    offsets = rows[:, :, None] * width + columns[:, None, :]
    weights = np.rint(_ONE * down[:, :, None] * right[:, None, :]).astype(np.int32)
    return offsets.reshape(-1, 4), weights.reshape(-1, 4)


@kernel
def _count_patterns(
    stack: np.ndarray,
    margin: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    bins: np.ndarray,
    bin_count: int,
) -> np.ndarray:
    tiles, height, width = stack.shape
    counts = np.zeros((tiles, bin_count), np.int64)
    step = max(1, _PIXELS_IN_CACHE // width)
    patterns = np.empty(step * width, np.uint32)
    for index in range(tiles):
        pixels, histogram = stack[index].ravel(), counts[index]
        for top in range(margin, height - margin, step):
            # Several rows run as one line, which vectorises well; the seams are never counted.
            rows = min(step, height - margin - top)
            line = patterns[: rows * width - 2 * margin]
            _find_patterns(pixels, top * width + margin, offsets, weights, line)
            for row in range(rows):
                interior = line[row * width :]
                for x in range(width - 2 * margin):
                    histogram[bins[interior[x]]] += 1
    return counts


@kernel
def _find_patterns(
    pixels: np.ndarray, start: int, offsets: np.ndarray, weights: np.ndarray, patterns: np.ndarray
) -> None:
    patterns[:] = 0
    centre = pixels[start:]
    for k in range(len(offsets)):
        bit = np.uint32(1 << k)
        a, b = pixels[start + offsets[k, 0] :], pixels[start + offsets[k, 1] :]
        c, d = pixels[start + offsets[k, 2] :], pixels[start + offsets[k, 3] :]
        wa, wb, wc, wd = weights[k, 0], weights[k, 1], weights[k, 2], weights[k, 3]
        if offsets[k, 0] == offsets[k, 3]:  # the point is a pixel's centre
            for x in range(len(patterns)):
                patterns[x] |= bit if a[x] >= centre[x] else np.uint32(0)
        else:
            total = wa + wb + wc + wd
            for x in range(len(patterns)):
                excess = np.int32(wa * a[x] + wb * b[x] + wc * c[x] + wd * d[x] - total * centre[x])
                patterns[x] |= bit if excess >= np.int32(-_TIE) else np.uint32(0)
