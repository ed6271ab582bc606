"""Statistics of the grey-level co-occurrence matrix."""

from collections.abc import Sequence

import numpy as np

from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.compiling import kernel
from texture_lightning.descriptors.settings import check_choices, check_whole, check_wholes
from texture_lightning.descriptors.tiles import as_bytes
from texture_lightning.parallel import parallel_map, parallel_sum, spans

STATISTICS = ("energy", "contrast", "correlation", "homogeneity", "entropy")
_DIRECTIONS = {0: (0, 1), 45: (-1, 1), 90: (-1, 0), 135: (-1, -1)}
_CELLS = 256 * 256
# 1 / (1 + |i - j|) at index 255 + j - i.
_CLOSENESS = 1 / (1 + np.abs(np.arange(-255.0, 256.0)))
_COUNT_LOG_COUNT = np.arange(1024) * np.log2(np.arange(1024).clip(1))


class GLCM(Descriptor):
    """Haralick's statistics of p(i, j), the share of pixel pairs with grey levels i and j.

    Energy is sum p^2, contrast sum (i - j)^2 p, homogeneity sum p / (1 + |i - j|) and entropy
    -sum p log2 p. Correlation is Pearson's, of i with j, and 1 where either is constant.
    Pairs are ordered: the matrix isn't made symmetric.

    Haralick, Shanmugam and Dinstein (1973), Textural features for image classification.

    Args:
        statistics: Any of energy, contrast, correlation, homogeneity and entropy.
        distances: Steps between the two pixels. A diagonal step moves one row and one column.
        angles: Any of 0, 45, 90 and 135 degrees, anticlockwise from east.
        levels: How many equal bins the grey range is cut into.
        average: Whether to average each statistic over the angles.

    Example:
        >>> tile = 64 * np.array([[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]], np.uint8)
        >>> GLCM(angles=[0], levels=4).transform([tile]).round(5)
        array([[0.16667, 0.58333, 0.79699, 0.81944]])
    """

    _batch_pixels = 2**19

    def __init__(
        self,
        statistics: Sequence[str] = ("energy", "contrast", "correlation", "homogeneity"),
        distances: Sequence[int] = (1,),
        angles: Sequence[int] = (0, 45, 90, 135),
        levels: int = 256,
        average: bool = True,
    ) -> None:
        self.statistics = statistics
        self.distances = distances
        self.angles = angles
        self.levels = levels
        self.average = average

    def _check_settings(self) -> None:
        check_choices("GLCM statistics", self.statistics, STATISTICS)
        check_wholes("GLCM distances", self.distances, 1, 4096)
        check_choices("GLCM angles", self.angles, _DIRECTIONS)
        check_whole("GLCM levels", self.levels, 2, 256)

    def _minimum_size(self) -> int:
        return max(self.distances) + 1

    def _feature_names(self) -> list[str]:
        angles = [""] if self.average else [f"_a{angle}" for angle in self.angles]
        return [
            f"glcm_{statistic}_d{distance}{angle}"
            for statistic in self.statistics
            for distance in self.distances
            for angle in angles
        ]

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        if self.levels < 256:
            stack = as_bytes((np.arange(256) * self.levels >> 8).astype(np.uint8)[stack])
        steps = np.array([_DIRECTIONS[angle] for angle in self.angles])
        offsets = np.concatenate([distance * steps for distance in self.distances])
        with_entropy = "entropy" in self.statistics
        if stack[0].size <= self._batch_pixels:
            values = _describe_small(stack, offsets, with_entropy)
        else:
            values = _describe_large(stack[0], offsets, with_entropy)[None]
        values = values[..., [STATISTICS.index(name) for name in self.statistics]]
        values = values.transpose(0, 2, 1).reshape(len(stack), -1, len(self.angles))
        return values.mean(axis=2) if self.average else values.reshape(len(stack), -1)


def _describe_large(tile: np.ndarray, offsets: np.ndarray, with_entropy: bool) -> np.ndarray:
    """Return (offsets, statistics) for one tile, sharing its offsets or its rows among threads."""
    bands = spans(len(tile), 2**22 // tile.shape[1])

    def describe(offset: np.ndarray) -> np.ndarray:
        def count(rows: slice) -> np.ndarray:
            counts = np.zeros(_CELLS, np.uint32)
            _count_pairs(tile, offset[0], offset[1], rows.start, rows.stop, counts)
            return counts

        return _drain(parallel_sum(count, bands), 0, 256, with_entropy)

    run = parallel_map if len(bands) < len(offsets) else map
    return np.array(list(run(describe, list(offsets))))


@kernel
def _describe_small(stack: np.ndarray, offsets: np.ndarray, with_entropy: bool) -> np.ndarray:
    """Return (tiles, offsets, statistics), reusing one matrix that stays in the cache."""
    values = np.empty((len(stack), len(offsets), len(STATISTICS)))
    counts = np.zeros(_CELLS, np.uint32)
    for index in range(len(stack)):
        tile = stack[index]
        levels = tile.ravel()
        low = high = levels[0]
        for x in range(len(levels)):
            low, high = min(low, levels[x]), max(high, levels[x])
        for k in range(len(offsets)):
            _count_pairs(tile, offsets[k, 0], offsets[k, 1], 0, len(tile), counts)
            found = _drain(counts, np.int64(low), np.int64(high) + 1, with_entropy)
            for statistic in range(len(found)):
                values[index, k, statistic] = found[statistic]
    return values


@kernel
def _count_pairs(
    tile: np.ndarray, down: int, right: int, top: int, bottom: int, counts: np.ndarray
) -> None:
    """Count the pairs whose first pixel is in rows `top` to `bottom`. `down` is never positive."""
    left, length = max(0, -right), tile.shape[1] - abs(right)
    for y in range(max(top, -down), bottom):
        first, second = tile[y, left:], tile[y + down, left + right :]
        for x in range(length):
            counts[np.uint32(first[x]) << 8 | second[x]] += np.uint32(1)


@kernel
def _drain(counts: np.ndarray, low: int, high: int, with_entropy: bool) -> tuple[float, ...]:
    """Return the `STATISTICS` of a matrix whose levels are in `range(low, high)`, and zero it."""
    pairs = squares = near = information = sum_i = sum_j = sum_ii = sum_jj = sum_ij = 0.0
    # Whole vectors of cells leave the compiled loop no remainder to go through one by one.
    left, right = low & ~31, (high + 31) & ~31
    columns = np.arange(left, right) - float(low)
    for level in range(low, high):
        row = counts[256 * level + left : 256 * level + right]
        closeness = _CLOSENESS[255 + left - level :]
        if with_entropy:
            for x in range(len(row)):
                seen = row[x]
                is_listed = seen < len(_COUNT_LOG_COUNT)
                information += _COUNT_LOG_COUNT[seen] if is_listed else seen * np.log2(float(seen))
        row_pairs = row_j = 0.0
        for x in range(len(row)):
            count = np.float64(row[x])
            row[x] = 0
            row_pairs += count
            row_j += count * columns[x]
            sum_jj += count * columns[x] * columns[x]
            squares += count * count
            near += count * closeness[x]
        i = level - low
        pairs += row_pairs
        sum_i += i * row_pairs
        sum_ii += i * i * row_pairs
        sum_j += row_j
        sum_ij += i * row_j
    mean_i, mean_j = sum_i / pairs, sum_j / pairs
    # The sums are whole numbers below 2^53, so a constant side has a spread of exactly 0.
    spread = (sum_ii - mean_i * sum_i) * (sum_jj - mean_j * sum_j)
    return (
        squares / pairs**2,
        (sum_ii + sum_jj - 2 * sum_ij) / pairs,
        (sum_ij - mean_i * sum_j) / np.sqrt(spread) if spread > 0 else 1.0,
        near / pairs,
        max(0.0, np.log2(pairs) - information / pairs),
    )
