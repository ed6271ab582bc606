"""Levels of holding out, and the groups of tiles that stay together at each."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Level = Literal["specimen", "micrograph", "tile"]
LEVELS: tuple[Level, ...] = ("specimen", "micrograph", "tile")
UNKNOWN = -1


def groups_at(tiles: pd.DataFrame, level: Level) -> np.ndarray:
    """Number each tile's group. Tiles of unknown specimens get `UNKNOWN` at that level.

    Micrographs of one field of view are one group, and so are specimens that share a field.
    """
    if level == "tile":
        return np.arange(len(tiles))
    fields = pd.factorize(tiles["field"])[0]
    if level == "micrograph":
        return fields
    known = (tiles["specimen"] != "").to_numpy()
    size = 2 * len(tiles)
    specimens = len(tiles) + pd.factorize(tiles["specimen"])[0]
    links = coo_array((np.ones(known.sum()), (fields[known], specimens[known])), (size, size))
    components = connected_components(links, directed=False)[1]
    groups = np.full(len(tiles), UNKNOWN)
    groups[known] = pd.factorize(components[fields[known]])[0]
    return groups


def usable_at(tiles: pd.DataFrame, level: Level) -> pd.DataFrame:
    """Leave out unknown specimens when specimens are held out: they could be anyone's."""
    return tiles[tiles["specimen"] != ""] if level == "specimen" else tiles


def interleave(rows: pd.DataFrame, by: Any) -> pd.DataFrame:
    """Take the groups of `rows.groupby(by)` in turn: all their first rows, then the second."""
    return rows.iloc[np.argsort(rows.groupby(by).cumcount(), kind="stable")]


def is_numeric(tiles: pd.DataFrame) -> bool:
    """Tell whether the target is a number."""
    return pd.api.types.is_float_dtype(tiles["target"])


def by_class(tiles: pd.DataFrame) -> pd.DataFrame:
    """Repeat each tile's row for every class in it. Under a mask, its target is a tuple of them."""
    return tiles.explode("target") if has_masks(tiles) else tiles


def has_masks(tiles: pd.DataFrame) -> bool:
    """Tell whether the targets come from masks."""
    return len(tiles) > 0 and isinstance(tiles["target"].iloc[0], tuple)


def has_classes(tiles: pd.DataFrame) -> bool:
    """Tell whether the target is one of several classes."""
    return not is_numeric(tiles) and by_class(tiles)["target"].nunique() > 1


def groups_per_class(tiles: pd.DataFrame, level: Level) -> pd.Series:
    """Count the groups that hold each class."""
    tiles = by_class(usable_at(tiles, level))
    return pd.Series(groups_at(tiles, level)).groupby(tiles["target"].to_numpy()).nunique()


def can_hold_out_specimens(tiles: pd.DataFrame) -> bool:
    """Tell whether a specimen can be held out with something left to learn from."""
    if not has_classes(tiles):
        return groups_at(tiles, "specimen").max() >= 2
    return (groups_per_class(tiles, "specimen") >= 2).sum() >= 2
