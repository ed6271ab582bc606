"""Telling micrographs that are unlike the training data."""

import numpy as np
import pandas as pd

from texture_lightning.data.averaging import average_tiles
from texture_lightning.data.splitting.folds import inner_folds
from texture_lightning.data.splitting.groups import Level
from texture_lightning.evaluation.calibration import Familiarity, familiarity
from texture_lightning.methods.arrays import Arrays

_AXES = 128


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
