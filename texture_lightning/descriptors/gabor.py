"""Statistics of the responses of a bank of Gabor filters."""

import math
from functools import lru_cache

import numpy as np
import torch

from texture_lightning.descriptors.compiling import kernel
from texture_lightning.descriptors.fourier import FilterBank, blocks, convolve, is_fast
from texture_lightning.descriptors.mirrored import mirrored_sums
from texture_lightning.descriptors.settings import check_number, check_whole
from texture_lightning.descriptors.tiles import as_bytes
from texture_lightning.descriptors.torch_base import TorchDescriptor, to_tensor
from texture_lightning.errors import InputError
from texture_lightning.parallel import parallel_sum

_HALF_PEAK = 2 * math.log(2)
_DEVIATIONS_KEPT = 3
_MAX_RADIUS = 512


class Gabor(TorchDescriptor):
    """The mean and standard deviation of the magnitude of each Gabor filter's response.

    The `gabor_filters` touch at half their peak in the frequency plane. The tile is mirrored
    about its edges, so every pixel has a response even where a filter is wider than the tile.

    Manjunath and Ma (1996), Texture features for browsing and retrieval of image data.

    Args:
        scales: The number of frequencies, in geometric steps from highest to lowest.
        angles: The number of directions in half a turn, anticlockwise from east.
        lowest: The coarsest filter's frequency, in cycles a pixel.
        highest: The finest filter's frequency.
        device: The torch device that filters.

    Example:
        >>> stripes = np.tile(np.array([0, 0, 0, 255, 255, 255], np.uint8), (48, 8))
        >>> gabor = Gabor()
        >>> gabor.get_feature_names_out()[gabor.transform([stripes]).argmax()]
        'gabor_s1_a0_mean'
    """

    _batch_pixels = 2**15

    def __init__(
        self,
        scales: int = 4,
        angles: int = 6,
        lowest: float = 0.05,
        highest: float = 0.4,
        device: str = "cpu",
    ) -> None:
        self.scales = scales
        self.angles = angles
        self.lowest = lowest
        self.highest = highest
        self.device = device

    def maps(self, tile: np.ndarray) -> np.ndarray:
        """Return the (scales x angles, height, width) magnitudes that the features sum up."""
        stack, magnitudes = as_bytes(self._checked_stacks([tile])[0]), []
        with self.session():
            for bank in self._banks():
                padded = to_tensor(_without_offset(_mirrored(stack, bank)), self.device)
                magnitudes += [response.abs().cpu().numpy() for response in convolve(padded, bank)]
        return np.concatenate(magnitudes)

    def _check_settings(self) -> None:
        check_whole("Gabor scales", self.scales, 2, 16)
        check_whole("Gabor angles", self.angles, 2, 36)
        check_number("Gabor highest", self.highest, 0.01, 0.5)
        check_number("Gabor lowest", self.lowest, 0.001, 0.99 * self.highest)
        self._banks()

    def _feature_names(self) -> list[str]:
        return [
            f"gabor_s{scale}_a{180 * angle / self.angles:.0f}_{statistic}"
            for scale in range(self.scales)
            for angle in range(self.angles)
            for statistic in ("mean", "std")
        ]

    def _banks(self) -> tuple[FilterBank, ...]:
        return gabor_filters(self.scales, self.angles, self.lowest, self.highest)

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        if self._is_on_cpu() and is_fast(*stack.shape[1:]):
            sums = mirrored_sums(_without_offset(stack), self._banks())
        else:
            sums = np.dstack([self._padded_sums(stack, bank) for bank in self._banks()])
        mean, square = sums.reshape(2, len(stack), -1) / stack[0].size
        deviation = np.sqrt(np.maximum(square - mean**2, 0))
        return np.stack([mean, deviation], axis=2).reshape(len(stack), -1)

    def _padded_sums(self, stack: np.ndarray, bank: FilterBank) -> np.ndarray:
        """Return one scale's part of `mirrored_sums`, block by block, for any size and device."""

        def sums(block: np.ndarray) -> np.ndarray:
            responses = convolve(to_tensor(_without_offset(block), self.device), bank)
            if self._is_on_cpu():
                return np.dstack([_magnitude_sums(response.numpy()) for response in responses])
            return torch.dstack([*map(_device_sums, responses)]).cpu().numpy()

        return parallel_sum(sums, blocks(_mirrored(stack, bank), bank.radius))


@lru_cache(maxsize=4)
def gabor_filters(
    scales: int, angles: int, lowest: float, highest: float
) -> tuple[FilterBank, ...]:
    """Return a bank with one filter an angle for each scale, finest first.

    At scale m a filter is a^m times a unit-area Gaussian times exp(2 pi i U x'), where a is the
    ratio of neighbouring frequencies. It is cut off at three deviations and has zero mean.
    """
    ratio = (highest / lowest) ** (1 / (scales - 1))
    theta = np.pi * np.arange(angles)[:, None, None] / angles
    banks = []
    for scale in range(scales):
        frequency = highest / ratio**scale
        sigma_x, sigma_y = gaussian_widths(frequency, ratio, angles)
        radius = math.ceil(_DEVIATIONS_KEPT * max(sigma_x, sigma_y))
        if radius > _MAX_RADIUS:
            raise InputError(
                f"These Gabor settings need a filter {2 * radius + 1} pixels wide. "
                "Raise the lowest frequency, or use fewer scales or angles."
            )
        down, right = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        x = right * np.cos(theta) - down * np.sin(theta)
        y = right * np.sin(theta) + down * np.cos(theta)
        exponent = -((x / sigma_x) ** 2 + (y / sigma_y) ** 2) / 2 + 2j * np.pi * frequency * x
        filters = ratio**scale * np.exp(exponent) / (2 * np.pi * sigma_x * sigma_y)
        banks.append(FilterBank(filters - filters.mean(axis=(1, 2), keepdims=True)))
    return tuple(banks)


def gaussian_widths(frequency: float, ratio: float, angles: int) -> tuple[float, float]:
    """Return a filter's deviations in pixels, along its wave and across it."""
    sigma_u = (ratio - 1) * frequency / ((ratio + 1) * math.sqrt(_HALF_PEAK))
    sigma_v = (
        math.tan(math.pi / (2 * angles))
        * (frequency - _HALF_PEAK * sigma_u**2 / frequency)
        / math.sqrt(_HALF_PEAK - (_HALF_PEAK * sigma_u / frequency) ** 2)
    )
    return 1 / (2 * math.pi * sigma_u), 1 / (2 * math.pi * sigma_v)


def _mirrored(stack: np.ndarray, bank: FilterBank) -> np.ndarray:
    return np.pad(stack, [(0, 0), (bank.radius,) * 2, (bank.radius,) * 2], "symmetric")


def _without_offset(stack: np.ndarray) -> np.ndarray:
    """The filters ignore a constant, and without one a flat tile gives exact zeros."""
    return np.subtract(stack, stack[:, :1, :1], dtype=np.float32)


def _device_sums(responses: torch.Tensor) -> torch.Tensor:
    """Return `_magnitude_sums` without the responses leaving their device."""
    magnitudes = responses.abs()
    return torch.stack([magnitudes, magnitudes.square()]).sum((2, 3), dtype=torch.float64)


@kernel
def _magnitude_sums(responses: np.ndarray) -> np.ndarray:
    """Return the sum of each tile's magnitudes and of their squares, as (2, tiles)."""
    tiles, height, width = responses.shape
    sums = np.zeros((2, tiles))
    for index in range(tiles):
        for y in range(height):
            row = np.ascontiguousarray(responses[index, y])
            total = squares = np.float32(0)
            for x in range(width):
                square = row[x].real * row[x].real + row[x].imag * row[x].imag
                total += np.sqrt(square)
                squares += square
            sums[0, index] += total
            sums[1, index] += squares
    return sums
