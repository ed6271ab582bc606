"""Each descriptor at its default settings, as one would write it with the usual libraries.

The benchmark times these, and the tests use them as references. Each takes one uint8 tile.
"""

from collections.abc import Callable

import cv2
import numpy as np
import pywt
from scipy import ndimage, signal
from skimage import feature, measure
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from texture_lightning.descriptors.gabor import gabor_filters
from texture_lightning.descriptors.signature import hidden_weights
from texture_lightning.descriptors.textons import schmid_filters

_LEVELS = np.arange(256)
_CLOSENESS = 1 / (1 + np.abs(_LEVELS[:, None] - _LEVELS))
_SCHMID = schmid_filters().astype(np.float32)


def glcm_skimage(tile: np.ndarray) -> np.ndarray:
    return _glcm_statistics(feature.graycomatrix(tile, [1], np.pi / 4 * np.arange(4), normed=True))


def glcm_of_counts(counts: np.ndarray) -> np.ndarray:
    """Return the features of (direction, level, level) counts."""
    return _glcm_statistics((counts.T / counts.sum(axis=(1, 2)))[:, :, None])


def _glcm_statistics(matrices: np.ndarray) -> np.ndarray:
    values = [feature.graycoprops(matrices, name)[0] for name in ("ASM", "contrast", "correlation")]
    # scikit-image's own homogeneity squares the difference.
    return np.mean([*values, np.tensordot(_CLOSENESS, matrices)[0]], axis=1)


def glcm_counts_mahotas(tile: np.ndarray) -> np.ndarray:
    from mahotas.features.texture import cooccurence  # only the benchmark needs it installed

    counts = np.empty((4, 256, 256), np.int32)
    for direction in range(4):
        cooccurence(tile, direction, counts[direction], symmetric=False)
    return counts


def lbp_skimage(tile: np.ndarray) -> np.ndarray:
    codes = feature.local_binary_pattern(tile, 8, 1, "nri_uniform")[1:-1, 1:-1]
    return np.bincount(codes.astype(int).ravel(), minlength=59) / codes.size


def schmid_opencv(image: np.ndarray) -> np.ndarray:
    return np.array([cv2.filter2D(image, -1, kernel)[24:-24, 24:-24] for kernel in _SCHMID])


def schmid_scipy(image: np.ndarray) -> np.ndarray:
    return signal.fftconvolve(image[None], _SCHMID, "valid", axes=(1, 2))


def textons(
    tile: np.ndarray, means: KMeans, convolve: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    standard = ((tile - tile.mean()) / tile.std()).astype(np.float32)
    responses = convolve(standard).reshape(len(_SCHMID), -1)
    length = np.linalg.norm(responses, axis=0).clip(1e-12)
    nearest = means.predict((responses * (np.log1p(length / 0.03) / length)).T)
    return np.bincount(nearest, minlength=means.n_clusters) / len(nearest)


def kmeans_at(centres: np.ndarray) -> KMeans:
    """Return a fitted k-means with these centres, which predicts on one thread."""
    with threadpool_limits(1):  # it keeps the thread count that it was fitted with
        return KMeans(len(centres), init=centres, n_init=1).fit(centres)


def gabor_opencv(tile: np.ndarray) -> np.ndarray:
    image, features = tile.astype(np.float32), []
    for bank in gabor_filters(4, 6, 0.05, 0.4):
        for kernel in bank.filters:
            real, imaginary = (
                cv2.filter2D(image, -1, part.astype(np.float32), borderType=cv2.BORDER_REFLECT)
                for part in (kernel.real, kernel.imag)
            )
            features.append(cv2.meanStdDev(cv2.magnitude(real, imaginary)))
    return np.ravel(features)


def wavelet_pywavelets(tile: np.ndarray, wavelet: str = "db4", levels: int = 3) -> np.ndarray:
    features = []
    for bands in pywt.wavedec2(tile.astype(float), wavelet, "symmetric", levels)[:0:-1]:
        for band in bands:
            power = band**2
            shares = power[power > 0] / power.sum()
            features += [power.mean(), -(shares * np.log2(shares)).sum()]
    return np.array(features)


def signature_numpy(tile: np.ndarray) -> np.ndarray:
    windows = [(3, (1, 2), 1.0), (5, (5, 8), 0.6), (7, (10, 13), 0.4)]
    samples = [_signature_samples(tile, *window) for window in windows]
    features = []
    for neurons in (19, 39):
        for x, d in samples:
            z = np.full((neurons + 1, len(d)), -1.0)
            with np.errstate(over="ignore"):
                z[1:] = 1 / (1 + np.exp(-hidden_weights(neurons, len(x) - 1) @ x))
            features.append(np.linalg.solve(z @ z.T + 0.001 * np.eye(neurons + 1), z @ d))
    return np.concatenate(features)


def _signature_samples(
    tile: np.ndarray, window: int, distances: tuple[int, int], slope: float
) -> tuple[np.ndarray, np.ndarray]:
    half = window // 2
    down, right = np.mgrid[-half : half + 1, -half : half + 1].reshape(2, -1)
    ring = np.flatnonzero(np.isin(down**2 + right**2, distances))
    ring = ring[np.argsort(np.arctan2(-down[ring], right[ring]) % (2 * np.pi))]
    patches = np.lib.stride_tricks.sliding_window_view(tile, (window, window))
    patches = patches.reshape(-1, window**2)
    rings, size = patches[:, ring], len(ring)
    mask = 2 ** (1 + slope * np.arange(size))
    dots = rings @ np.column_stack([np.roll(mask, shift) for shift in range(size)])
    shifts = (np.arange(size)[:, None] + np.arange(size)) % size
    is_least = dots < dots.min(axis=1, keepdims=True) + 1e-8
    tied = np.flatnonzero(is_least.sum(axis=1) > 1)
    for position in shifts:
        levels = np.where(is_least[tied], rings[tied][:, position], np.inf)
        is_least[tied] = levels == levels.min(axis=1, keepdims=True)
    x = np.take_along_axis(rings, shifts[is_least.argmax(axis=1)], axis=1).T.astype(float)
    deviation = x.std(axis=1, ddof=1, keepdims=True)
    x = (x - x.mean(axis=1, keepdims=True)) / np.where(deviation > 0, deviation, 1)
    return np.vstack([-np.ones(len(rings)), x]), patches[:, window**2 // 2].astype(float)


def tourist_numpy(tile: np.ndarray) -> np.ndarray:
    height, width = tile.shape
    rows, columns = np.indices(tile.shape, np.int32).reshape(2, -1, 1)
    # Staying put, then the neighbours clockwise from north.
    rows = rows + np.array([0, -1, -1, 0, 1, 1, 1, 0, -1], np.int32)
    columns = columns + np.array([0, 0, 1, 1, 1, 0, -1, -1, -1], np.int32)
    is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    targets = np.where(is_inside, rows * width + columns, 0)
    levels = tile.ravel().astype(np.int16)
    contrast = np.abs(levels[targets] - levels[:, None])
    costs = [np.where(is_inside, signed, 999) for signed in (contrast, -contrast)]
    return np.concatenate([_walk(targets, cost, mu) for cost in costs for mu in range(6)])


def _walk(targets: np.ndarray, costs: np.ndarray, memory: int) -> np.ndarray:
    walkers, state = np.arange(len(targets), dtype=np.int32), max(memory, 1)
    path, is_open = [walkers], np.ones(len(walkers), bool)
    for _ in range(memory + 3 + state):
        options, cost = targets.take(path[-1], axis=0), costs.take(path[-1], axis=0)
        for earlier in path[::-1][:memory]:
            cost[options == earlier[:, None]] = 999
        choice = cost.argmin(axis=1)
        is_open &= cost[walkers, choice] < 999
        path.append(options[walkers, choice])
    places, shares = np.array(path), []
    for n in range(memory + 1, memory + 5):
        repeats = [
            (places[t : t + state] == places[n : n + state]).all(0) for t in range(n - memory)
        ]
        closes = is_open & np.any(repeats, axis=0)
        is_open &= ~closes
        shares.append(closes.mean())
    return np.array(shares)


def topology_scipy(tile: np.ndarray) -> np.ndarray:
    features = []
    for threshold in range(32, 256, 32):
        bright = tile >= threshold
        features += [
            bright.sum(),
            np.diff(bright, axis=0).sum() + np.diff(bright, axis=1).sum(),
            measure.euler_number(bright, connectivity=1),
        ]
        for labels, count in (ndimage.label(bright), ndimage.label(~bright, np.ones((3, 3)))):
            features += [count, (np.bincount(labels.ravel())[1:] >= 5).sum()]
    return np.array(features) / tile.size


def grey_numpy(tile: np.ndarray) -> np.ndarray:
    return np.array([tile.mean(), tile.std()])
