"""Deciding whether two images show one field: align their keypoints, then compare pixels."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy import fft

from texture_lightning.data.overlap.keypoints import Sketch, agree, closeness, describe_matches

_MAX_MATCHES = 120
_MIN_INLIERS = 4
_ATTEMPTS = 2  # a logo or scale bar may supply the best-supported transform
_MAX_ZOOM = 12

_MIN_SHARED_PIXELS = 1000
_GRID = 4
_BLOCK_CORRELATION = 0.3
_PEAK_RADIUS = 5
_MAX_ECHO = 0.6


def show_one_field(first: Sketch, second: Sketch) -> bool:
    """Tell whether a shift, turn and zoom lays part of one image on the other."""
    for transform in _transforms(first.keypoints, second.keypoints):
        details = _shared_details(first.thumbnail, second.thumbnail, transform)
        if details and _match_throughout(*details) and _match_only_here(*details):
            return True
    return False


def _transforms(sources: np.ndarray, targets: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the 2x3 matrices that most keypoint matches support, best first."""
    scores = closeness(sources["descriptor"], targets["descriptor"])
    rows, nearest = np.arange(len(sources)), scores.argmax(axis=1)
    best = scores[rows, nearest]
    scores[rows, nearest] = -np.inf
    distinct = np.argsort(scores.max(axis=1) - best, kind="stable")[:_MAX_MATCHES]
    matches = describe_matches(sources[distinct], targets[nearest[distinct]])
    agreement = agree(matches[:, :, None], matches[:, None, :])
    for _ in range(_ATTEMPTS):
        leader = agreement.sum(axis=1).argmax()
        supporters = np.append(leader, np.flatnonzero(agreement[leader]))
        if len(supporters) < _MIN_INLIERS:
            return
        places = matches[:2, supporters]
        source, target = np.stack([places.real, places.imag], axis=-1).copy()
        transform, inliers = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=2)
        if transform is not None and inliers.sum() >= _MIN_INLIERS:
            yield transform
        agreement[supporters] = agreement[:, supporters] = False


def _shared_details(
    source: np.ndarray, target: np.ndarray, transform: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return both images' fine detail where they overlap, on the coarser one's grid.

    Pixels outside the overlap are 0. The result is None if too little is shared.
    """
    zoom = float(np.hypot(*transform[0, :2]))
    if not 1 / _MAX_ZOOM < zoom < _MAX_ZOOM:
        return None
    if zoom > 1:
        source, target, zoom = target, source, 1 / zoom
        transform = cv2.invertAffineTransform(transform)
    size = target.shape[::-1]
    shared = cv2.warpAffine(np.ones_like(source), transform, size, flags=cv2.INTER_NEAREST)
    if np.count_nonzero(shared) < _MIN_SHARED_PIXELS:
        return None
    left, top, width, height = cv2.boundingRect(shared)
    box = np.s_[top : top + height, left : left + width]
    smooth = cv2.GaussianBlur(source, (0, 0), 0.4 / zoom)
    warped = cv2.warpAffine(smooth, transform, size, borderMode=cv2.BORDER_REPLICATE)
    return _detail(warped[box]) * shared[box], _detail(target[box]) * shared[box]


def _detail(pixels: np.ndarray) -> np.ndarray:
    """Drop noise and shading, and compress the rest so that no bold mark outweighs the texture."""
    levels = pixels.astype(np.float32)
    band = cv2.GaussianBlur(levels, (0, 0), 1) - cv2.GaussianBlur(levels, (0, 0), 2.5)
    band[np.abs(band) < 0.01] = 0  # rounding error in flat areas
    return band / (np.abs(band) + 4)


def _match_throughout(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether most of the overlap correlates, which a shared logo doesn't bring about."""
    product, first_power, second_power = (
        cv2.resize(values, (_GRID, _GRID), interpolation=cv2.INTER_AREA)
        for values in (first * second, first * first, second * second)
    )
    matching = np.sum(product > _BLOCK_CORRELATION * np.sqrt(first_power * second_power))
    textured = np.sum(first_power + second_power > 0)
    return bool(matching > max(0.6 * textured, _GRID**2 / 2))


def _match_only_here(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether no other shift matches nearly as well, as one would for a periodic pattern."""
    shape = [fft.next_fast_len(side * 3 // 2, real=True) for side in first.shape]
    by_shift = fft.irfft2(fft.rfft2(first, shape) * fft.rfft2(second, shape).conj(), shape)
    by_shift = np.roll(by_shift, _PEAK_RADIUS, axis=(0, 1))
    peak = by_shift[: 2 * _PEAK_RADIUS + 1, : 2 * _PEAK_RADIUS + 1]
    height = peak.max()
    peak[:] = 0
    return bool(by_shift.max() < _MAX_ECHO * height)
