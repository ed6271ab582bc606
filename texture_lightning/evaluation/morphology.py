"""The measurements that a metallurgist makes of a micrograph's bright features."""

from typing import NamedTuple

import cv2
import numpy as np

_SMOOTHING = 1.0
# Below this many pixels, a region's shape is that of the noise.
_MIN_AREA = 8


class Morphology(NamedTuple):
    """Lengths are in pixels. What an image can't show is NaN.

    Attributes:
        size: The mean intercept: how far a straight line runs within a feature. Unlike a
            diameter, it means as much for lamellae and networks as for particles.
        spacing: The mean free path: how far a straight line runs from one feature to the next.
        elongation: The median ratio of length to width, of the ellipse with a feature's moments.
        bright_fraction: The share of the area that the features cover.
        separation: The share of the variance of grey levels that lies between features and
            background: 1 for two clean phases, and 0.64 for noise.
    """

    size: float = np.nan
    spacing: float = np.nan
    elongation: float = np.nan
    bright_fraction: float = np.nan
    separation: float = np.nan


def segment(grey: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the `valid` pixels of a uint8 image above Otsu's threshold, and their separation."""
    smooth = cv2.GaussianBlur(grey, (0, 0), _SMOOTHING)
    levels = smooth[valid]
    if not levels.size or levels.min() == levels.max():
        return np.zeros(grey.shape, bool), np.nan
    bright = (smooth > cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0]) & valid
    mean, deviation = (own.item() for own in cv2.meanStdDev(levels))
    share = np.count_nonzero(bright) / levels.size
    excess = cv2.mean(smooth, bright.view(np.uint8))[0] - mean
    return bright, share / (1 - share) * (excess / deviation) ** 2


def measure(grey: np.ndarray, valid: np.ndarray) -> Morphology:
    """Measure the features that `segment` finds."""
    bright, separation = segment(grey, valid)
    if not bright.any():
        return Morphology()
    fraction = np.count_nonzero(bright) / np.count_nonzero(valid)
    period = _period(bright, valid)
    size, spacing = fraction * period, (1 - fraction) * period
    return Morphology(size, spacing, _elongation(bright), fraction, separation)


def _elongation(bright: np.ndarray) -> float:
    _, labels, boxes, centres = cv2.connectedComponentsWithStats(bright.view(np.uint8))
    rows, columns = bright.nonzero()
    own, areas = labels[rows, columns].astype(int), boxes[1:, cv2.CC_STAT_AREA]
    x, y = columns - centres[own, 0], rows - centres[own, 1]
    xx, yy, xy = (np.bincount(own, moment)[1:] / areas for moment in (x * x, y * y, x * y))
    # A pixel is a square, whose own moment is a twelfth.
    mean, excess = (xx + yy) / 2 + 1 / 12, np.hypot((xx - yy) / 2, xy)
    ratios = np.sqrt((mean + excess) / (mean - excess))[areas >= _MIN_AREA]
    return float(np.median(ratios)) if len(ratios) else np.nan


def _period(bright: np.ndarray, valid: np.ndarray) -> float:
    """Return the length of test line for each feature that it meets, over four directions."""
    ahead, behind, whole = slice(1, None), slice(None, -1), slice(None)
    steps = {
        1.0: [((whole, ahead), (whole, behind)), ((ahead, whole), (behind, whole))],
        np.sqrt(2): [((ahead, ahead), (behind, behind)), ((ahead, behind), (behind, ahead))],
    }
    crossings = distance = 0.0
    for length, pairs in steps.items():
        for start, stop in pairs:
            seen = valid[start] & valid[stop]
            crossings += np.count_nonzero((bright[start] != bright[stop]) & seen) / length
            distance += np.count_nonzero(seen)
    return 2 * distance / crossings if crossings else np.nan
