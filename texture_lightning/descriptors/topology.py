"""Area, boundary and connectivity of a tile at several thresholds."""

from collections.abc import Sequence

import numpy as np

from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.parallel import kernel, parallel_map
from texture_lightning.descriptors.settings import check_wholes

_MEASURES = ("area", "boundary", "euler", "bright_regions", "dark_regions")


class Topology(Descriptor):
    """The Minkowski functionals and region counts of the pixels at or above each threshold.

    Each is divided by the tile's area in pixels: the bright area, the number of pixel sides
    between bright and dark, the Euler number (bright regions less their holes), and the numbers of
    bright and of dark regions. Bright pixels join at sides only and dark ones at corners too, so
    a thin dark grain boundary separates grains whichever way it runs.

    Michielsen and De Raedt (2001), Integral-geometry morphological image analysis.

    Args:
        thresholds: Grey levels from 1 to 255.

    Example:
        >>> two_grains = 255 - 255 * np.eye(4, dtype=np.uint8)
        >>> 16 * Topology(thresholds=[128]).transform([two_grains])
        array([[12., 12.,  2.,  2.,  1.]])
    """

    def __init__(self, thresholds: Sequence[int] = (32, 64, 96, 128, 160, 192, 224)) -> None:
        self.thresholds = thresholds

    def _check_settings(self) -> None:
        check_wholes("Topology thresholds", self.thresholds, 1, 255)

    def _feature_names(self) -> list[str]:
        return [f"topology_t{level}_{name}" for level in self.thresholds for name in _MEASURES]

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        jobs = [(int(level), is_bright) for level in self.thresholds for is_bright in (True, False)]
        phases = list(parallel_map(lambda job: _measure_phase(stack, *job), jobs))
        bright, dark = np.stack(phases[::2], axis=1), np.stack(phases[1::2], axis=1)
        return np.dstack([bright, dark[..., -1]]).reshape(len(stack), -1) / stack[0].size


@kernel
def _measure_phase(stack: np.ndarray, threshold: int, is_bright: bool) -> np.ndarray:
    """Return each tile's area, boundary, Euler number and region count for one phase.

    Each row's runs of the phase are joined to those they touch in the row above. The Euler number
    is the runs less the touches, and the region count the runs less the touches that join anew.
    """
    tiles, height, width = stack.shape
    measures = np.empty((tiles, 4), np.int64)
    parents = np.empty(height * (width // 2 + 1), np.uint32)
    inside, above = np.zeros(width, np.uint8), np.zeros(width, np.uint8)
    ends, ends_above = np.empty(width + 2, np.int32), np.empty(width + 2, np.int32)
    corner = 0 if is_bright else 1
    for index in range(tiles):
        area = boundary = runs = runs_above = touches = joins = 0
        for y in range(height):
            levels = stack[index, y]
            changes = 0
            for x in range(width):
                inside[x] = (levels[x] >= threshold) == is_bright
                area += np.int64(inside[x])
                changes += np.int64(inside[x] ^ above[x])
            row_runs = _find_runs(inside, ends)
            boundary += 2 * row_runs - np.int64(inside[0]) - np.int64(inside[width - 1])
            boundary += changes if y else 0
            for run in range(runs, runs + row_runs):
                parents[run] = run
            i = j = 0
            while i < row_runs and j < runs_above:
                stop, stop_above = ends[2 * i + 1], ends_above[2 * j + 1]
                if max(ends[2 * i], ends_above[2 * j]) < min(stop, stop_above) + corner:
                    touches += 1
                    joins += _join(parents, runs + i, runs - runs_above + j)
                i, j = i + (stop <= stop_above), j + (stop > stop_above)
            runs, runs_above = runs + row_runs, row_runs
            inside, above, ends, ends_above = above, inside, ends_above, ends
        measures[index, 0], measures[index, 1] = area, boundary
        measures[index, 2], measures[index, 3] = runs - touches, runs - joins
    return measures


@kernel
def _find_runs(inside: np.ndarray, ends: np.ndarray) -> int:
    """Write the start and stop of each run of ones to `ends`, and return the number of runs."""
    count, previous = np.uint64(0), np.uint8(0)
    for x in range(len(inside)):
        ends[count] = x
        count += np.uint64(inside[x] ^ previous)
        previous = inside[x]
    ends[count] = len(inside)
    return (np.int64(count) + 1) // 2


@kernel
def _join(parents: np.ndarray, first: int, second: int) -> bool:
    """Put two runs in one region, and return whether they were apart."""
    a, b = np.uint32(first), np.uint32(second)
    while parents[a] != a:
        parents[a] = parents[parents[a]]
        a = parents[a]
    while parents[b] != b:
        parents[b] = parents[parents[b]]
        b = parents[b]
    parents[max(a, b)] = min(a, b)
    return a != b
