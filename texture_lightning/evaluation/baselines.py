"""A descriptor and a classifier, trained on one part of a split and applied to another."""

import numpy as np

from texture_lightning import descriptors
from texture_lightning.components import Component, build
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.extraction import Extractor, descriptor_extractor, fitted_on
from texture_lightning.descriptors.network import NetworkFeatures

# A forest's time and memory grow faster than its accuracy beyond this many rows.
MAX_TRAINING_TILES = 4000


def named_entries(entries: list[str | Component]) -> dict[str, str | Component]:
    """Name a list of baselines, numbering those that would share a name."""
    named: dict[str, str | Component] = {}
    for entry in entries:
        name = entry if isinstance(entry, str) else entry["class_path"].rpartition(".")[2]
        named[f"{name}_{len(named) + 1}" if name in (*named, "network") else name] = entry
    return named


def make_descriptor(entry: str | Component) -> Descriptor:
    """Build a descriptor from its short name or its class_path."""
    return descriptors.by_name(entry) if isinstance(entry, str) else build(entry, Descriptor)


def fitted_extractor(descriptor: Descriptor, data: LabelledImages, keep: bool = True) -> Extractor:
    """Return a descriptor's extractor. One that learns sees training tiles only.

    Args:
        descriptor: Left as it is.
        data: The tiles and their split.
        keep: Whether features that depend on the split are cached too.
    """
    if isinstance(descriptor, NetworkFeatures):
        return descriptor.extractor(data.images.tile(0).shape[:2])
    fitted = fitted_on(descriptor, data.images, data.split.ids("train"), data.seed)
    return descriptor_extractor(fitted, keep or not descriptor.learns)


def training_sample(data: LabelledImages) -> np.ndarray:
    """Return the training tiles, or a seeded sample of every class where they are too many."""
    ids = data.split.ids("train")
    if len(ids) <= MAX_TRAINING_TILES:
        return ids
    # Whole micrographs, since features are computed a micrograph at a time.
    tiles = data.images.table.iloc[ids]
    order = np.random.default_rng(data.seed).random(len(data.images.manifest))[tiles["micrograph"]]
    strata = np.zeros(len(ids)) if data.task.numeric else data.targets[ids]
    by_class = tiles.assign(order=order).groupby(strata)["order"]
    quota = by_class.transform("size") * MAX_TRAINING_TILES / len(ids)
    return ids[by_class.rank(method="first") <= np.ceil(quota)]
