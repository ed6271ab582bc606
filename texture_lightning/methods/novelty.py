"""Telling micrographs that are unlike the training data."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from texture_lightning.data.averaging import average_tiles
from texture_lightning.data.splitting.folds import inner_folds
from texture_lightning.data.splitting.groups import Level
from texture_lightning.methods.arrays import Arrays

_AXES = 128
_FAMILIAR_SHARE = 0.97
_SHRINKAGE = 0.1
_MAX_REFERENCES = 600


class Novelty(Arrays):
    """A distance from known micrographs, and the limit that few held-out ones pass."""

    def fit(
        self, features: np.ndarray, tiles: pd.DataFrame, level: Level, scale: np.ndarray
    ) -> None:
        """Note what the micrographs of these tiles look like, with features divided by `scale`."""
        means = average_tiles(features, tiles)
        micrographs = tiles.drop_duplicates("micrograph")
        folds, _ = inner_folds(micrographs, "micrograph" if level == "tile" else level)
        offset = means.mean(axis=0)
        centre, axes, limit = familiarity((means - offset) / scale, folds, _AXES)
        self.values = {"offset": offset, "scale": scale.copy(), "limit": limit}
        self.values |= {"centre": centre.astype(np.float32), "axes": axes.astype(np.float32)}

    def unfamiliar(self, means: np.ndarray) -> np.ndarray:
        """Mark the micrographs, given by their mean features, that lie beyond the limit."""
        if not self.values:
            return np.zeros(len(means), bool)
        known = Familiarity(*(self.values[name] for name in Familiarity._fields))
        return known.distance((means - self.values["offset"]) / self.values["scale"]) > known.limit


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
