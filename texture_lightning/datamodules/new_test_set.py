"""Labelled micrographs that a checkpoint has never seen, as its test set."""

from pathlib import Path

import numpy as np
import pandas as pd

from texture_lightning.checkpoint.card import ModelCard
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.stacks import listed_path
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.manifest import make_manifest
from texture_lightning.data.names import normalize_name, some_of
from texture_lightning.data.pixel_labels import LABELS
from texture_lightning.data.splitting.record import holding, recorded_micrographs
from texture_lightning.data.splitting.splits import Split
from texture_lightning.data.task import Task
from texture_lightning.errors import InputError


def new_test_set(images: ImageSet, card: ModelCard, source: str, seed: int) -> LabelledImages:
    """Test on new images, less their views of fields that the model learned from.

    Args:
        images: The new micrographs.
        card: The model's. Its training images may still be where they were.
        source: What messages call the new micrographs.
        seed: The run's.
    """
    origin = Path(card.root)
    # A class is known however it is spelt.
    known = {normalize_name(name): name for name in card.task.class_names}
    manifest = images.manifest.copy()
    if card.task.per_pixel:
        _check_masks(manifest, card)
    else:
        manifest["target"] = [known.get(normalize_name(str(t)), t) for t in manifest["target"]]
        _check_targets(manifest["target"], card.task, source)
    if drawn := set(manifest.get("exclude", ())) & set(card.exclusions.values()):
        raise InputError(
            f"The mask {min(drawn)} was drawn for a training image, and {source} has a new image "
            "of that name. Give the new masks with --data.exclude, or --data.exclude null."
        )
    stored = recorded_micrographs(card.split)
    learned = stored[holding(stored, "train", "val")]
    originals = _still_there(learned, origin, card)
    together = pd.concat([manifest, originals], ignore_index=True)
    fields = images.with_manifest(together).with_fields(True).manifest["field"].to_numpy()
    manifest = manifest.assign(field=fields[: len(manifest)])
    seen = manifest["field"].isin(fields[len(manifest) :])
    if seen.all():
        raise InputError(
            f"{source} can't be a test set: all of it overlaps micrographs that the checkpoint "
            "was trained on. Give --data.root a folder of other fields of view."
        )

    notes = [f"{source} isn't the run's own data, so it is treated as a new test set."]
    if seen.any():
        notes.append(f"Left out as views of training images: {some_of(manifest['path'][seen])}.")
    if not learned["digest"].isin(together["digest"]).all():
        notes.append(
            f"The training images aren't all in {origin}, so crops and other views of them "
            "can't be ruled out."
        )
    before, now = (set(rows["specimen"].map(normalize_name)) for rows in (learned, manifest))
    new_specimens = "" not in now | before and now.isdisjoint(before) and not seen.any()
    if not new_specimens:
        notes.append("Its specimens are unknown or were trained on, so a new one may score lower.")
    images = images.with_manifest(manifest[~seen])
    parts = np.full(len(images.table), "test", object)
    split = Split(parts, "specimen" if new_specimens else "micrograph", "micrograph", notes)
    return LabelledImages(images, card.task, split, seed)


def _still_there(learned: pd.DataFrame, origin: Path, card: ModelCard) -> pd.DataFrame | None:
    paths = learned["path"].map(listed_path).unique()
    files = [file for path in paths if (file := origin / path).is_file()]
    if not files:
        return None
    listing = make_manifest(files, origin, "")
    masks = {listed_path(path): m for path, m in card.exclusions.items() if Path(m).is_file()}
    found = ImageSet.read(
        listing.assign(exclude=[masks.get(path, "") for path in listing["path"]]),
        card.preparation,
        card.preparation.resample_to,
    ).manifest
    return found.loc[found["digest"].isin(learned["digest"])]


def _check_masks(manifest: pd.DataFrame, card: ModelCard) -> None:
    if drawn := {mask.path for mask in manifest[LABELS]}.intersection(card.label_masks):
        raise InputError(
            f"The mask {min(drawn)} was drawn for one of the run's own images, and a new image has "
            "its name. Give the new images' masks with --data.masks."
        )


def _check_targets(targets: pd.Series, task: Task, source: str) -> None:
    if task.numeric != pd.api.types.is_float_dtype(targets):
        raise InputError(
            f"The model predicts {'a number' if task.numeric else 'classes'}, and the target in "
            f"{source} is of the other kind. Set --data.target or --data.target_type."
        )
    if task.reference:  # any other class is what it should catch
        return
    if not task.numeric and (strange := sorted(set(targets) - set(task.class_names))):
        raise InputError(
            f"{source} has class {strange[0]!r}, but the model knows only "
            f"{', '.join(task.class_names)}. Rename or remove it."
        )
    if task.log_target and (targets <= 0).any():
        raise InputError(f"The model works on a log scale. Remove targets <= 0 from {source}.")
