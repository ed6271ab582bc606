"""One row of features for each micrograph, from the network that `fit` would use."""

from functools import lru_cache

import numpy as np
import torch

from texture_lightning.console import progress
from texture_lightning.data.averaging import average_tiles
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.preparation import Preparation
from texture_lightning.data.task import Task
from texture_lightning.methods.base import Method
from texture_lightning.methods.catalogue import build_method
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.networks.catalogue import same_random_weights
from texture_lightning.parallel import spans
from texture_lightning.workflows.archive.listing import stamp

_MICROGRAPHS_AT_ONCE = 128


def mean_features(images: ImageSet, settings: ModelSettings, device: torch.device) -> np.ndarray:
    """Return (micrographs, width) means over tiles. The tiles' own features stay in the cache."""
    method = _network(settings, images.preparation.tile_size, stamp([settings.weights]), device)
    owners, means = images.table["micrograph"].to_numpy(), []
    for span in progress(spans(len(images.manifest), _MICROGRAPHS_AT_ONCE), "Describing"):
        ids = np.arange(*owners.searchsorted([span.start, span.stop]))
        means.append(average_tiles(method.embed(images, ids), images.table.iloc[ids]))
    return np.concatenate(means)


@lru_cache(maxsize=1)
def _network(
    settings: ModelSettings, tile_size: int | None, weights_stamp: str, device: torch.device
) -> Method:
    with same_random_weights():
        method = build_method(settings, Task(), Preparation(tile_size=tile_size))
    method.eval().run_in(None, device)
    return method
