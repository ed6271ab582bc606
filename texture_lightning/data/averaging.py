"""The one way that tiles' features or outputs become a micrograph's."""

import numpy as np
import pandas as pd


def average_tiles(values: np.ndarray, tiles: pd.DataFrame, by: str = "micrograph") -> np.ndarray:
    """Average (tiles, width) `values` over each run of `tiles[by]`, weighted by valid share."""
    starts = np.flatnonzero(np.diff(tiles[by].to_numpy(), prepend=-1))
    if len(starts) == len(values):
        return values
    weights = tiles["valid"].to_numpy(values.dtype)[:, None]
    return np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)
