"""What the filter banks share: convolution by FFT, in blocks that fit the processor's cache."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

# Lengths with few odd factors transform fastest.
_FAST_LENGTHS = sorted(odd << power for odd in (1, 3, 5, 7, 9, 15) for power in range(3, 12))
_BLOCK_SIDE = 320


@dataclass(frozen=True, eq=False)
class FilterBank:
    """Complex filters of one odd size, as (filters, side, side). Its spectra are remembered."""

    filters: np.ndarray

    @property
    def radius(self) -> int:
        """How far a filter reaches from its centre."""
        return self.filters.shape[-1] // 2


def blocks(stack: np.ndarray, radius: int) -> list[np.ndarray]:
    """Cut tiles into overlapping blocks whose valid convolutions make up the tiles' own."""
    overlap = 2 * radius
    side = max(_BLOCK_SIDE, _fast_length(2 * overlap))
    tops, lefts = (range(0, length - overlap, side - overlap) for length in stack.shape[1:])
    return [stack[:, top : top + side, left : left + side] for top in tops for left in lefts]


def is_fast(height: int, width: int) -> bool:
    """Tell whether a tile is one block whose transform needs no padding."""
    return all(side <= _BLOCK_SIDE and side in _FAST_LENGTHS for side in (height, width))


def convolve(images: torch.Tensor, bank: FilterBank) -> Iterator[torch.Tensor]:
    """Yield the valid part of each filter's complex response to (tiles, height, width) images.

    One filter at a time keeps the work in the cache.
    """
    _, height, width = images.shape
    rows, columns = _fast_length(height), _fast_length(width)
    padded = images.new_zeros((len(images), rows, columns), dtype=torch.complex64)
    padded[:, :height, :width] = images
    spectrum, product = torch.fft.fft2(padded), padded
    for filter_spectrum in _spectra(bank, rows, columns, images.device):
        torch.mul(spectrum, filter_spectrum, out=product)
        response = torch.fft.ifft2(product, norm="forward")
        yield response[:, 2 * bank.radius : height, 2 * bank.radius : width]


def _fast_length(length: int) -> int:
    return _FAST_LENGTHS[bisect_left(_FAST_LENGTHS, length)]


@lru_cache(maxsize=32)
def _spectra(
    bank: FilterBank, rows: int, columns: int, device: torch.device
) -> tuple[torch.Tensor, ...]:
    """Transform the filters, with the inverse's 1/N already applied."""
    spectra = np.fft.fft2(bank.filters, (rows, columns), norm="forward").astype(np.complex64)
    return torch.from_numpy(spectra).to(device).unbind()
