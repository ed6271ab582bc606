"""Labelled images from loaders that didn't come from a datamodule."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.options import ReadOptions
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.loading import TileDataset
from texture_lightning.data.manifest import array_manifest
from texture_lightning.data.preparation import Preparation
from texture_lightning.data.splitting.splits import Part, Split
from texture_lightning.data.task import Task
from texture_lightning.errors import InputError


def from_loaders(loaders: Mapping[Part, Any], task: Task | None) -> LabelledImages:
    """Return the data behind each part's loader.

    Args:
        loaders: A datamodule's, or any whose batches start with (n, side, side, 1 or 3) grey
            levels from 0 to 255 and then class numbers from 0, or floats to regress.
        task: That of a fitted model; None reads it off the targets.
    """
    for loader in loaders.values():
        if isinstance(dataset := getattr(loader, "dataset", None), TileDataset):
            return dataset.data
    batches = [(part, *batch[:2]) for part, loader in loaders.items() for batch in loader]
    tiles = np.concatenate([np.asarray(batch[1]) for batch in batches])
    labels = np.concatenate([np.asarray(batch[2]).reshape(-1) for batch in batches])
    is_square = tiles.ndim == 4 and tiles.shape[1] == tiles.shape[2] and tiles.shape[3] in (1, 3)
    if not (is_square and tiles.min() >= 0 and 1 < tiles.max() <= 255):
        raise InputError(
            f"The loader's tiles are shaped {tiles.shape[1:]} and run from {tiles.min():g} to "
            f"{tiles.max():g}. Give (side, side, 1 or 3) grey levels from 0 to 255, unnormalised."
        )
    if task is None and labels.dtype.kind == "f":
        task = Task(non_negative=bool((labels >= 0).all()))
    task = task or Task(tuple(map(str, range(labels.max() + 1))))
    listing = array_manifest(list(tiles.round().astype(np.uint8)), task.decode(labels).tolist())
    as_they_are = Preparation(
        ReadOptions("none"), None, tiles.shape[3] == 3, tiles.shape[1], marks=False
    )
    images = ImageSet.read(listing, as_they_are).with_fields(search=False)
    parts = np.array([part for part, own, _ in batches for _ in own], object)
    return LabelledImages(images, task, Split(parts, "tile", "tile"), seed=0)
