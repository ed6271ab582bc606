"""What the filter banks share: convolution by FFT, in blocks that fit the processor's cache."""

import numpy as np
import torch

from texture_lightning.descriptors.parallel import spans

# Lengths with few odd factors transform fastest.
_FAST_LENGTHS = sorted(odd << power for odd in (1, 3, 5, 7, 9) for power in range(3, 12))
_BLOCK_SIDE = 320


def blocks(stack: np.ndarray, radius: int) -> list[np.ndarray]:
    """Cut tiles into overlapping blocks whose valid convolutions make up the tiles' own."""
    overlap = 2 * radius
    longest = max(_BLOCK_SIDE - overlap, overlap)
    rows, columns = (spans(length - overlap, longest) for length in stack.shape[1:])
    return [
        stack[:, down.start : down.stop + overlap, across.start : across.stop + overlap]
        for down in rows
        for across in columns
    ]


def fast_shape(height: int, width: int) -> tuple[int, int]:
    """Return the least shape that holds a block and has a fast transform."""
    rows, columns = np.searchsorted(_FAST_LENGTHS, [height, width])
    return _FAST_LENGTHS[rows], _FAST_LENGTHS[columns]


def spectra(filters: np.ndarray, shape: tuple[int, int], device: str) -> torch.Tensor:
    """Transform square filters centred on the origin, with the inverse's 1/N already applied."""
    side = filters.shape[-1]
    padded = np.pad(filters, [(0, 0), (0, shape[0] - side), (0, shape[1] - side)])
    centred = np.roll(padded, -(side // 2), axis=(1, 2))
    return torch.from_numpy(np.fft.fft2(centred, norm="forward").astype(np.complex64)).to(device)
