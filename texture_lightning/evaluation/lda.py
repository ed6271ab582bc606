"""Linear discriminant analysis that survives a singular covariance, with a fast leave-one-out."""

import numpy as np

_RANK_TOLERANCE = 1e-4  # on singular values of standardised features, as in scikit-learn


def lda_log_odds(
    queries: np.ndarray, means: np.ndarray, whitening: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return each query's log posterior for each class, up to a constant, after `fit_lda`."""
    distances = _squared_distances(queries @ whitening, means @ whitening)
    return np.log(counts) - (counts.sum() - len(counts)) * distances / 2


def lda_leave_one_out(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the log odds that each row would get from a model fitted to all the others.

    Dropping a row changes the scatter matrix by rank one, so Sherman and Morrison's formula
    updates every distance without a refit.
    """
    means, whitening, counts = fit_lda(features, labels)
    points, centres = features @ whitening, means @ whitening
    own = labels[:, None] == np.arange(len(counts))
    residuals = points - centres[labels]
    # Without a row, its class's mean moves away from it by this factor.
    stretch = (counts / (counts - 1))[labels, None]
    distances = _squared_distances(points, centres)
    along = (residuals * points).sum(axis=1, keepdims=True) - residuals @ centres.T
    leverage = stretch * np.square(residuals).sum(axis=1, keepdims=True)
    distances += stretch * along**2 / np.maximum(1 - leverage, 1e-12)
    distances *= np.where(own, stretch**2, 1)
    return np.log(counts - own) - (len(labels) - 1 - len(counts)) * distances / 2


def fit_lda(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return class means, a map that whitens the scatter within its range, and class sizes."""
    features, counts = features.astype(float), np.bincount(labels)
    means = np.stack([features[labels == label].mean(axis=0) for label in range(len(counts))])
    residuals = features - means[labels]
    scale = np.linalg.norm(residuals, axis=0)
    scale[scale <= 1e-12 * np.linalg.norm(features, axis=0)] = np.inf
    residuals /= scale
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    kept = variances > _RANK_TOLERANCE**2
    return means, axes[:, kept] / np.sqrt(variances[kept]) / scale[:, None], counts


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.stack([np.square(points - centre).sum(axis=1) for centre in centres], axis=1)
