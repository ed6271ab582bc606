"""The map of an archive: thumbnails on a grid, with like textures side by side."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.splitting.groups import interleave
from texture_lightning.report.explore_page.cards import card, label_text

MAX_PICTURES, _OUTLIERS = 400, 40
_ROOM, _ASPECT, _MIN_COLUMNS = 1.4, 1.3, 8  # spare places leave gaps between unlike textures


def mosaic(images: ImageSet, table: pd.DataFrame, points: np.ndarray) -> dict[str, Any]:
    """Return the grid's `columns` and `cells`, and `members`: the images that each stands for."""
    shown = _representatives(table)
    columns = max(_MIN_COLUMNS, round(np.sqrt(_ROOM * _ASPECT * len(shown))))
    places = _places(points[shown], columns)
    owners = (points @ points[shown].T).argmax(axis=1)
    owners[shown] = np.arange(len(shown))
    labels = table["label"].map(label_text) if "label" in table else ""
    members = table[["path", "group", "specimen"]].assign(label=labels).groupby(owners)
    cells = [
        card(images, row, table.iloc[row]) | {"row": top + 1, "column": left + 1}
        for row, (top, left) in zip(shown.tolist(), places.tolist(), strict=True)
    ]
    # A cell's own image comes first.
    listed = [
        own.iloc[np.argsort(own.index != shown[cell], kind="stable")] for cell, own in members
    ]
    return {"columns": columns, "cells": cells, "members": [m.to_numpy().tolist() for m in listed]}


def _representatives(table: pd.DataFrame) -> np.ndarray:
    """Choose all micrographs or, of too many, the most isolated and a sample of other fields."""
    isolated = table["isolation"].nlargest(_OUTLIERS).index
    sample = interleave(table.sample(frac=1, random_state=0), "field").index
    return np.sort(pd.unique(np.r_[isolated, sample])[:MAX_PICTURES])


def _places(points: np.ndarray, columns: int) -> np.ndarray:
    """Give each point the (row, column) of a place of its own, near where t-SNE puts it."""
    rows = int(np.ceil(_ROOM * len(points) / columns))
    grid = np.indices((rows, columns)).reshape(2, -1).T
    if len(points) <= columns or np.ptp(points, axis=0).max() < 1e-6:
        return grid[: len(points)]
    layout = TSNE(perplexity=min(30, len(points) / 4), max_iter=500, random_state=0)
    flat = layout.fit_transform(points)[:, ::-1]
    flat = (flat - flat.min(axis=0)) / np.ptp(flat, axis=0).clip(1e-9) * (rows - 1, columns - 1)
    return grid[linear_sum_assignment(cdist(flat, grid, "sqeuclidean"))[1]]
