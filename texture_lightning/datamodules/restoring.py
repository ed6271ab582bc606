"""The data of a checkpoint: its own split if the images are unchanged, or else a new test set."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from texture_lightning.checkpoint.card import ModelCard
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.stacks import listed_path
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.manifest import MissingFiles
from texture_lightning.data.names import counted
from texture_lightning.data.overlap.fingerprint import resembles_any
from texture_lightning.data.pixel_labels import with_labels
from texture_lightning.data.splitting.record import (
    find_recorded,
    holding,
    recorded_micrographs,
    recorded_split,
)
from texture_lightning.data.splitting.splits import Part
from texture_lightning.datamodules.new_test_set import new_test_set
from texture_lightning.datamodules.other_classes import other_classes, with_good_named
from texture_lightning.errors import InputError


def restore_data(datamodule: Any, card: ModelCard, part: Part) -> LabelledImages:
    """Find a checkpoint's `part` again. Resuming, with "train", needs every micrograph."""
    source, seed = str(datamodule.root or "The data"), datamodule.effective_seed
    stored = recorded_micrographs(card.split)
    needed = holding(stored, "train", "val", "test") if part == "train" else holding(stored, part)
    if card.task.per_pixel != bool(datamodule.masks):
        remedy = "Give their folder with" if card.task.per_pixel else "Drop"
        labels = "masks" if card.task.per_pixel else "whole images' labels"
        raise InputError(f"The checkpoint learned from {labels}. {remedy} --data.masks.")
    listed = _list_present(datamodule.listing, stored["path"][needed])
    channel = card.preparation.reading.channel or datamodule.channel
    preparation = card.preparation.with_reading(channel=channel)
    read = ImageSet.read(listed, preparation, datamodule.pixel_size)
    if card.task.per_pixel:
        read = with_labels(read, datamodule.masks, card.task)[0]
    if card.task.reference:
        read = read.with_manifest(with_good_named(read.manifest, card))
    manifest = read.manifest
    found = find_recorded(manifest, card.split, source)
    missing = stored["path"][needed & ~stored["path"].isin(found["path"])]
    if needed.any() and missing.empty:
        if card.task.reference and part == "test":
            found = pd.concat([found, other_classes(manifest, card)], ignore_index=True)
        images = read.with_manifest(found)
        split = recorded_split(images, card.split)
        if holding(found, "train").sum() < holding(stored, "train").sum():
            split.parts[split.parts == "train"] = ""
        if unknown := (~manifest["digest"].isin(found["digest"])).sum():
            split.notes.append(f"Left out as new since training: {counted(unknown, 'micrograph')}.")
        return LabelledImages(images, card.task, split, seed)
    changed = f"{len(missing)} of the run's micrographs are missing or changed"
    if part != "test":
        if missing.empty:
            raise InputError("This checkpoint has no validation set. Use test, on new micrographs.")
        raise InputError(
            f"In {source}, {changed}, such as {missing.iloc[0]}. Restore them, or give their "
            "new place with --data.root."
        )
    learned = stored["fingerprint"][holding(stored, "train", "val")].tolist()
    if len(seen := manifest["path"][resembles_any(manifest["fingerprint"].tolist(), learned)]):
        cause = f"{changed}, such as {missing.iloc[0]}, and it" if len(missing) else "it"
        raise InputError(
            f"{source} can't be a test set: {cause} holds {counted(len(seen), 'micrograph')} "
            f"that the checkpoint was trained on, such as {seen.iloc[0]}. "
            "Give --data.root a folder of new micrographs"
            f"{', or restore the data' if len(missing) else ''}."
        )
    return new_test_set(read, card, source, seed)


def _list_present(list_micrographs: Callable[[], pd.DataFrame], needed: pd.Series) -> pd.DataFrame:
    """A table or database may name training images that are gone, which scoring can do without."""
    try:
        return list_micrographs()
    except MissingFiles as error:
        if needed.empty or not needed.map(listed_path).isin(error.present["path"]).all():
            raise
        return error.present
