"""The products of a logistic layer's outputs, summed over pixels: the signature's heavy step.

Both functions take (tiles, ring + 1, pixels) `rings` whose last row is the target d, each row's
`means`, and for each tile the (neurons, 1 + ring) `weights` of a bias and the centred ring. With Z
the layer's outputs, they return the Gram matrix of the rows [1, Z - 1/2, d - mean]. Centring
keeps the matrix well conditioned.
"""

import numpy as np
import torch
from numpy.polynomial import Polynomial

from texture_lightning.descriptors.compiling import kernel

_MAX_RING = 16
_STEP = 512
_SATURATION = np.float32(17)


def _logistic_fraction() -> tuple[tuple[np.float32, ...], ...]:
    """Return the coefficients of p and q, with logistic(u) - 1/2 = u p(u^2) / q(u^2).

    This is Lambert's continued fraction for tanh(u/2) / 2. Twelve terms reach single precision
    up to `_SATURATION`, and unlike a call to exp it vectorises.
    """
    top, bottom = Polynomial([23]), Polynomial([1])
    for odd in range(21, 0, -2):
        top, bottom = odd * top + Polynomial([0, 0.25]) * bottom, top
    return tuple(tuple((p.coef[::-1] / top.coef[0]).astype(np.float32)) for p in (bottom / 4, top))


_NUMERATOR, _DENOMINATOR = _logistic_fraction()


def double_gram(rings: torch.Tensor, means: torch.Tensor, weights: torch.Tensor) -> np.ndarray:
    """Compute in double precision, on the tensors' device."""
    centred = rings - means[..., None]
    outputs = torch.baddbmm(weights[..., :1], weights[..., 1:], centred[:, :-1])
    target = centred[:, -1:]
    rows = torch.cat([torch.ones_like(target), outputs.sigmoid_().sub_(0.5), target], dim=1)
    return (rows @ rows.mT).cpu().numpy()


@kernel
def single_gram(rings: np.ndarray, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute in single precision on the CPU, a few pixels at a time so that all stays in cache."""
    tiles, neurons, ring = len(rings), weights.shape[1], rings.shape[1] - 1
    size = (neurons + 2 + 3) // 4 * 4
    grams = np.zeros((tiles, size, size))
    # Fixed sizes let the compiler unroll; what is unused stays zero.
    inputs = np.zeros((_MAX_RING, _STEP), np.float32)
    layer = np.zeros((neurons, 1 + _MAX_RING), np.float32)
    rows = np.zeros((size, _STEP), np.float32)
    for index in range(tiles):
        for neuron in range(neurons):
            for i in range(1 + ring):
                layer[neuron, i] = weights[index, neuron, i]
        for start in range(0, rings.shape[2], _STEP):
            length = min(_STEP, rings.shape[2] - start)
            for i in range(ring + 1):
                levels, mean = rings[index, i, start:], np.float32(means[index, i])
                centred = inputs[i] if i < ring else rows[neurons + 1]
                for x in range(length):
                    centred[x] = np.float32(levels[x]) - mean
            rows[0] = 1
            for neuron in range(neurons):
                _activate(layer[neuron], inputs.ravel(), rows[1 + neuron])
            if length < _STEP:
                rows[:, length:] = 0
            _add_products(rows, grams[index])
    for i in range(size):
        for j in range(i):
            for index in range(tiles):
                grams[index, j, i] = grams[index, i, j]
    return grams[:, : neurons + 2, : neurons + 2]


@kernel
def _activate(weights: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    for x in range(_STEP):
        u = weights[0]
        for i in range(_MAX_RING):
            u += weights[1 + i] * inputs[i * _STEP + x]
        outputs[x] = min(max(u, -_SATURATION), _SATURATION)
    for x in range(_STEP):
        u = outputs[x]
        square, top, bottom = u * u, _NUMERATOR[0], _DENOMINATOR[0]
        for k in range(1, len(_NUMERATOR)):
            top = top * square + _NUMERATOR[k]
        for k in range(1, len(_DENOMINATOR)):
            bottom = bottom * square + _DENOMINATOR[k]
        outputs[x] = u * top / bottom


@kernel
def _add_products(rows: np.ndarray, gram: np.ndarray) -> None:
    """Add the lower triangle of rows rows' to `gram`, by 4x4 blocks that stay in registers."""
    zero = np.float32(0)
    for i in range(0, len(rows), 4):
        for j in range(0, i + 1, 4):
            a = b = c = d = (zero, zero, zero, zero)
            for x in range(_STEP):
                four = (rows[j, x], rows[j + 1, x], rows[j + 2, x], rows[j + 3, x])
                a, b = _add_scaled(a, rows[i, x], four), _add_scaled(b, rows[i + 1, x], four)
                c, d = _add_scaled(c, rows[i + 2, x], four), _add_scaled(d, rows[i + 3, x], four)
            for k in range(4):
                gram[i, j + k] += a[k]
                gram[i + 1, j + k] += b[k]
                gram[i + 2, j + k] += c[k]
                gram[i + 3, j + k] += d[k]


@kernel
def _add_scaled(s: tuple[float, ...], scale: float, v: tuple[float, ...]) -> tuple[float, ...]:
    return s[0] + scale * v[0], s[1] + scale * v[1], s[2] + scale * v[2], s[3] + scale * v[3]
