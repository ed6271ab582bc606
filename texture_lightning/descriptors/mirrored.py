"""Sums of response magnitudes over a tile that is mirrored at its edges, without padding it.

Mirrored, N pixels repeat with period 2N, and every second sample of that period visits each pixel
once: the even ones forwards, then the odd ones backwards. A transform of length N therefore gives
a response at every pixel. Where exactly one axis runs backwards, it is the response of the
filter's mirror image, which in a bank of evenly spaced angles is another of its filters.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy.fft import dctn

from texture_lightning.descriptors.compiling import kernel
from texture_lightning.descriptors.fourier import FilterBank
from texture_lightning.descriptors.torch_base import to_tensor


def mirrored_sums(stack: np.ndarray, banks: tuple[FilterBank, ...]) -> np.ndarray:
    """Return the sums of the magnitudes and of their squares, as (2, tiles, banks, angles).

    The stack is float32, with even sides. Each bank's filters must have real spectra and turn
    evenly through half a turn from 0. This runs on the CPU.
    """
    tiles, height, width = stack.shape
    # The period's spectrum is the cosine transform, shifted by half a pixel. Frequency N is 0.
    cosines = np.pad(dctn(stack, axes=(1, 2)), [(0, 0), (0, 1), (0, 1)])
    reversed_cosines = np.ascontiguousarray(cosines[..., ::-1])
    down, across = (
        np.exp(0.5j * np.pi * np.arange(n) / n, dtype=np.complex64) for n in (height, width)
    )
    product, sums = np.empty(stack.shape, np.complex64), []
    for spectrum in _period_spectra(banks, height, width):
        _fold_product(cosines, reversed_cosines, spectrum, down, across, product)
        responses = torch.fft.ifft2(to_tensor(product, "cpu"), norm="forward")
        sums.append(_quadrant_sums(responses.numpy()))
    own, mirror = np.stack(sums, axis=-1).reshape(2, 2, tiles, len(banks), -1)
    return own + mirror[..., -np.arange(own.shape[-1])]


@lru_cache(maxsize=4)
def _period_spectra(banks: tuple[FilterBank, ...], height: int, width: int) -> list[np.ndarray]:
    """Return each filter's (2 height, 2 width) spectrum, with the inverse's 1/N applied."""
    spectra = []
    for bank in banks:
        # Unlike an FFT, these products allow a filter that is wider than the period.
        taps = np.arange(-bank.radius, bank.radius + 1)
        down, across = (
            np.exp(-1j * np.pi * np.outer(range(2 * n), taps) / n) for n in (height, width)
        )
        spectra += list(
            ((down @ bank.filters @ across.T).real / (4 * height * width)).astype(np.float32)
        )
    return spectra


@kernel
def _fold_product(
    cosines: np.ndarray,
    reversed_cosines: np.ndarray,
    spectrum: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    product: np.ndarray,
) -> None:
    """Filter the period and keep every second sample, which folds four frequencies into one."""
    tiles, height, width = product.shape
    for y in range(height):
        a, b = spectrum[y], spectrum[y, width:]
        c, d = spectrum[height + y], spectrum[height + y, width:]
        shift = down[y]
        for index in range(tiles):
            p, q = cosines[index, y], reversed_cosines[index, y]
            r, s = cosines[index, height - y], reversed_cosines[index, height - y]
            out = product[index, y]
            for x in range(width):
                folded = complex(a[x] * p[x] - d[x] * s[x], -b[x] * q[x] - c[x] * r[x])
                out[x] = folded * shift * across[x]


@kernel
def _quadrant_sums(responses: np.ndarray) -> np.ndarray:
    """Return (own or mirror image, magnitude or square, tiles) sums."""
    tiles, height, width = responses.shape
    sums = np.zeros((2, 2, tiles))
    totals, squares = np.empty(width, np.float32), np.empty(width, np.float32)
    for index in range(tiles):
        for lower in range(2):
            totals[:], squares[:] = 0, 0
            for y in range(lower * height // 2, (lower + 1) * height // 2):
                row = responses[index, y]
                for x in range(width):
                    square = row[x].real * row[x].real + row[x].imag * row[x].imag
                    totals[x] += np.sqrt(square)
                    squares[x] += square
            for x in range(width):
                is_mirrored = lower ^ (2 * x >= width)
                sums[is_mirrored, 0, index] += totals[x]
                sums[is_mirrored, 1, index] += squares[x]
    return sums
