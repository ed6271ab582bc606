"""Mean grey level and its deviation: the baseline that ignores texture."""

import numpy as np

from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.compiling import kernel
from texture_lightning.descriptors.tiles import strips
from texture_lightning.parallel import parallel_sum


class GreyLevel(Descriptor):
    """The mean and standard deviation (divisor N) of a tile's grey levels, from 0 to 255.

    If this scores as well as a texture method, the classes may differ in lighting or etch alone.

    Example:
        >>> GreyLevel().transform(np.array([[[0, 0], [10, 10]]], np.uint8))
        array([[5., 5.]])
    """

    _batch_pixels = 2**22

    def _feature_names(self) -> list[str]:
        return ["grey_mean", "grey_std"]

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        return np.column_stack(mean_and_deviation(stack))


def mean_and_deviation(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of each tile of a uint8 stack."""
    mean, square = parallel_sum(power_sums, strips(stack, 0, 2**22)) / stack[0].size
    return mean, np.sqrt(np.maximum(square - mean**2, 0))


@kernel
def power_sums(stack: np.ndarray) -> np.ndarray:
    """Return the sum of each tile's levels and of their squares, as (2, tiles)."""
    sums = np.empty((2, len(stack)), np.int64)
    for index in range(len(stack)):
        levels = stack[index].ravel()
        total = squares = np.int64(0)
        for x in range(len(levels)):
            level = np.int64(levels[x])
            total += level
            squares += level * level
        sums[0, index], sums[1, index] = total, squares
    return sums
