"""95% intervals that count independent groups and hold up when those are few."""

import numpy as np
from scipy.special import betaincinv, expit, logit, stdtrit

from texture_lightning.evaluation.jackknife import Estimate

NO_INTERVAL = (np.nan, np.nan)


def interval(metric: str, estimate: Estimate) -> tuple[float, float]:
    """Return a metric's interval, or NaNs where the groups are too few to give one."""
    value, replicates = estimate.value, estimate.replicates
    if np.isnan(value) or estimate.n_groups < 2 or np.isfinite(replicates).sum() < 2:
        return NO_INTERVAL
    if metric in ("mean_iou", "iou", "pixel_accuracy", "fraction_error"):
        return _mean_share_interval(value, replicates)
    if metric == "mae":
        return _positive_interval(value, replicates)
    if metric in ("r2", "r2_linear"):
        least, most = _positive_interval(1 - value, 1 - replicates)
        return 1 - most, 1 - least
    return _share_interval(estimate)


def symmetric_interval(value: float, replicates: np.ndarray) -> tuple[float, float]:
    """Return Student's interval around `value` from its leave-one-out values."""
    replicates = replicates[np.isfinite(replicates)]
    if len(replicates) < 2:
        return NO_INTERVAL
    margin = student(len(replicates) - 1) * np.sqrt(_variance(replicates))
    return value - margin, value + margin


def student(degrees_of_freedom: float) -> float:
    """Return the t quantile of a two-sided 95% interval."""
    return float(stdtrit(degrees_of_freedom, 0.975))


def _variance(replicates: np.ndarray) -> float:
    return float((len(replicates) - 1) * replicates.var())


def _positive_interval(value: float, replicates: np.ndarray) -> tuple[float, float]:
    """Errors are positive and skewed, so their interval is made on a log scale."""
    if value <= 0 or (replicates <= 0).any():
        return NO_INTERVAL
    low, high = np.exp(symmetric_interval(np.log(value), np.log(replicates)))
    return low, high


def _mean_share_interval(value: float, replicates: np.ndarray) -> tuple[float, float]:
    """A mean of images' shares is no count of hits, so Student's interval is made on its logit."""
    if not 0 < value < 1:
        return NO_INTERVAL
    low, high = symmetric_interval(value, replicates)
    low, high = expit(logit(value) + (np.array([low, high]) - value) / (value * (1 - value)))
    return low, high


def _share_interval(estimate: Estimate) -> tuple[float, float]:
    """Korn and Graubard's interval: Clopper and Pearson's at an effective sample size."""
    share, n, n_groups = min(estimate.value, 1), max(estimate.n, 2), estimate.n_groups
    replicates = estimate.replicates[np.isfinite(estimate.replicates)]
    if 0 < share < 1:
        measured = max(_variance(replicates) / (share * (1 - share)), 1 / n)
        # Few groups, or few errors, say little about the next group, which may fail whole. So the
        # measured variance is pooled with one group's worth of that worst case.
        evidence = 4 * share * (1 - share) * (n_groups - 1)
        pooled = (evidence * measured + 1 / n_groups) / (evidence + 1)
        size = (student(n - 1) / student(len(replicates) - 1)) ** 2 / pooled
    else:
        size = n_groups
    return clopper_pearson(share, size)


def clopper_pearson(share: float, size: float) -> tuple[float, float]:
    """Return the exact interval of a share of `size` independent trials."""
    hits, misses = share * size, (1 - share) * size
    low = betaincinv(hits, misses + 1, 0.025) if hits else 0.0
    high = betaincinv(hits + 1, misses, 0.975) if misses else 1.0
    return float(low), float(high)
