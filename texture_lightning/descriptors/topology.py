"""Area, boundary and connectivity of a tile at several thresholds."""

from collections.abc import Sequence

import numpy as np

from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.compiling import kernel
from texture_lightning.descriptors.settings import check_whole, check_wholes
from texture_lightning.parallel import parallel_map

_MEASURES = ["area", "boundary", "euler"]
_MEASURES += ["bright_regions", "bright_grains", "dark_regions", "dark_grains"]


class Topology(Descriptor):
    """The Minkowski functionals and region counts of the pixels at or above each threshold.

    Each is divided by the tile's area in pixels: the bright area, the number of pixel sides
    between bright and dark, the Euler number (bright regions less their holes), and the numbers of
    bright and of dark regions and grains. Bright pixels join at sides only and dark ones at corners
    too, so a thin dark grain boundary separates grains whichever way it runs.

    Michielsen and De Raedt (2001), Integral-geometry morphological image analysis.

    Args:
        thresholds: Grey levels from 1 to 255.
        smallest_grain: The fewest pixels that make a region a grain. Smaller regions are mostly
            noise, or the tips that a pixel grid cuts off sharp corners.

    Example:
        >>> two_grains = 255 - 255 * np.eye(4, dtype=np.uint8)
        >>> 16 * Topology(thresholds=[128]).transform([two_grains])
        array([[12., 12.,  2.,  2.,  2.,  1.,  0.]])
    """

    def __init__(
        self, thresholds: Sequence[int] = (32, 64, 96, 128, 160, 192, 224), smallest_grain: int = 5
    ) -> None:
        self.thresholds = thresholds
        self.smallest_grain = smallest_grain

    def _check_settings(self) -> None:
        check_wholes("Topology thresholds", self.thresholds, 1, 255)
        check_whole("Topology smallest_grain", self.smallest_grain, 1, 2**31)

    def _feature_names(self) -> list[str]:
        return [f"topology_t{level}_{name}" for level in self.thresholds for name in _MEASURES]

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        jobs = [(int(level), is_bright) for level in self.thresholds for is_bright in (True, False)]
        phases = list(
            parallel_map(lambda job: _measure_phase(stack, *job, self.smallest_grain), jobs)
        )
        bright, dark = np.stack(phases[::2], axis=1), np.stack(phases[1::2], axis=1)
        return np.dstack([bright, dark[..., -2:]]).reshape(len(stack), -1) / stack[0].size


@kernel
def _measure_phase(stack: np.ndarray, threshold: int, is_bright: bool, smallest: int) -> np.ndarray:
    """Return each tile's area, boundary, Euler number, regions and grains for one phase.

    Each row's runs of the phase are joined to those they touch in the row above. The Euler number
    is the runs less the touches.
    """
    tiles, height, width = stack.shape
    measures = np.empty((tiles, 5), np.int64)
    parents = np.empty(height * (width // 2 + 1), np.uint32)
    sizes = np.empty_like(parents)
    inside, above = np.zeros(width, np.uint8), np.zeros(width, np.uint8)
    ends, ends_above = np.empty(width + 2, np.int32), np.empty(width + 2, np.int32)
    corner = 0 if is_bright else 1
    for index in range(tiles):
        area = boundary = np.int64(0)
        runs = runs_above = touches = 0
        for y in range(height):
            levels = stack[index, y]
            changes = np.int64(0)
            for x in range(width):
                inside[x] = (levels[x] >= threshold) == is_bright
                area += np.int64(inside[x])
                changes += np.int64(inside[x] ^ above[x])
            row_runs = _find_runs(inside, ends)
            boundary += 2 * row_runs - np.int64(inside[0]) - np.int64(inside[width - 1])
            boundary += changes if y else 0
            for i in range(row_runs):
                parents[runs + i], sizes[runs + i] = runs + i, ends[2 * i + 1] - ends[2 * i]
            i = j = 0
            while i < row_runs and j < runs_above:
                stop, stop_above = ends[2 * i + 1], ends_above[2 * j + 1]
                if max(ends[2 * i], ends_above[2 * j]) < min(stop, stop_above) + corner:
                    touches += 1
                    _join(parents, runs + i, runs - runs_above + j)
                i, j = i + (stop <= stop_above), j + (stop > stop_above)
            runs, runs_above = runs + row_runs, row_runs
            inside, above, ends, ends_above = above, inside, ends_above, ends
        measures[index, 0], measures[index, 1] = area, boundary
        measures[index, 2] = runs - touches
        measures[index, 3], measures[index, 4] = _count_regions(parents[:runs], sizes, smallest)
    return measures


@kernel
def _count_regions(parents: np.ndarray, sizes: np.ndarray, smallest: int) -> tuple[int, int]:
    """Return the number of regions, and of those with at least `smallest` pixels."""
    regions = grains = 0
    # A parent comes before its children, so going backwards completes each size before its use.
    for run in range(len(parents) - 1, -1, -1):
        is_root = parents[run] == run
        regions += is_root
        grains += is_root & (sizes[run] >= smallest)
        sizes[parents[run]] += sizes[run]
    return regions, grains


@kernel
def _find_runs(inside: np.ndarray, ends: np.ndarray) -> int:
    """Write the start and stop of each run of ones to `ends`, and return the number of runs."""
    count, previous = np.uint64(0), np.uint8(0)
    for x in range(len(inside)):
        ends[count] = x
        count += np.uint64(inside[x] ^ previous)
        previous = inside[x]
    ends[count] = len(inside)
    return int(np.int64(count) + 1) // 2


@kernel
def _join(parents: np.ndarray, first: int, second: int) -> None:
    """Put two runs in one region."""
    a, b = np.uint32(first), np.uint32(second)
    while parents[a] != a:
        parents[a] = parents[parents[a]]
        a = parents[a]
    while parents[b] != b:
        parents[b] = parents[parents[b]]
        b = parents[b]
    parents[max(a, b)] = min(a, b)
