"""How far to trust a head, learned from its predictions for held-out groups."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from texture_lightning.evaluation.intervals import student

_FAMILIAR_SHARE = 0.97
_SHRINKAGE = 0.1
_MAX_REFERENCES = 600


def logit_scale(logits: np.ndarray, labels: np.ndarray) -> float:
    """Return the factor that makes held-out logits most likely: one over a temperature."""
    n, k = logits.shape
    # As in Platt's scaling, n right answers are evidence for (n + 1) / (n + 2), not for 1.
    doubt = 1 / (n + 2)
    truth = np.where(labels[:, None] == np.arange(k), 1 - doubt, doubt / (k - 1))

    def loss(log_scale: float) -> float:
        return -(truth * log_softmax(np.exp(log_scale) * logits, axis=1)).sum()

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded").x))


def prediction_margin(errors: np.ndarray, groups: np.ndarray) -> float:
    """Return half the width of a 95% prediction interval, wider when groups are few."""
    n_groups = len(np.unique(groups))
    if n_groups < 2:
        return np.nan
    return student(n_groups - 1) * float(np.sqrt(np.square(errors).mean()))


class Familiarity(NamedTuple):
    """A shrunken Mahalanobis distance from the training micrographs, and its limit."""

    centre: np.ndarray
    axes: np.ndarray
    limit: float

    def distance(self, features: np.ndarray) -> np.ndarray:
        """Return each row's squared length, less what lies along the familiar axes."""
        offsets = features - self.centre
        return np.square(offsets).sum(axis=1) - np.square(offsets @ self.axes.T).sum(axis=1)


def familiarity(features: np.ndarray, folds: np.ndarray, n_axes: int) -> Familiarity:
    """Describe micrographs' features, with a limit that 97% of held-out ones stay within."""
    every = slice(None, None, -(-len(features) // _MAX_REFERENCES))
    features, folds = features[every].astype(float), folds[every]
    # The folds need only the rows' distances, which these points keep in far fewer dimensions.
    gram = features @ features.T
    points = np.linalg.cholesky(gram + 1e-12 * (gram.trace() + 1) * np.eye(len(gram)))
    distances = [
        _reference(points[folds != fold], n_axes).distance(points[folds == fold])
        for fold in np.unique(folds)
        if (folds != fold).any()
    ]
    limit = np.quantile(np.concatenate(distances), _FAMILIAR_SHARE) if distances else np.inf
    return _reference(features, n_axes)._replace(limit=float(limit))


def _reference(features: np.ndarray, n_axes: int) -> Familiarity:
    centre = features.mean(axis=0)
    offsets = features - centre
    variances, vectors = np.linalg.eigh(offsets @ offsets.T)
    damped = variances[-n_axes:].clip(0) + _SHRINKAGE * variances.mean() + 1e-12
    axes = np.zeros((n_axes, len(centre)))
    axes[: len(damped)] = (vectors[:, -n_axes:] / np.sqrt(damped)).T @ offsets
    return Familiarity(centre, axes, np.inf)
