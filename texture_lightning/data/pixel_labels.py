"""Label masks as the targets of an image set.

A micrograph's `target` is then the tuple of classes that its mask shows, and `LABELS` its mask.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.cache import content_key
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.label_values import (
    CLASSES_FILE,
    TRANSPARENT,
    Legend,
    is_colour,
    read_legend,
    read_values,
)
from texture_lightning.data.io.masks import fitted_mask, with_masks
from texture_lightning.data.labelled_views import EXCLUDED, UNLABELLED
from texture_lightning.data.manifest import absolute
from texture_lightning.data.names import counted, natural_key, normalize_name, some_of
from texture_lightning.data.task import MAX_CLASSES, Task
from texture_lightning.errors import InputError

LABELS = "label_mask"
_ZERO = ("0", "#000000")
_USUALLY_BLANK = (*_ZERO, "-1", "255", "#ffffff")


@dataclass(frozen=True)
class LabelMask:
    """A mask's file, and its values' class indices. Its `repr` changes whenever its labels do."""

    path: str = field(repr=False)
    digest: str
    classes: dict[str, int]


def with_label_files(listing: pd.DataFrame, folder: Path, complete: bool) -> pd.DataFrame:
    """Keep the micrographs that have a mask in `folder`. If `complete`, none may lack one."""
    matched = with_masks(listing, folder, LABELS, complete)
    if len(bare := matched["path"][matched[LABELS] == ""]):
        log.info(f"Passing over {counted(len(bare), 'micrograph')} with no mask: {some_of(bare)}.")
    kept = matched[matched[LABELS] != ""].reset_index(drop=True)
    kept.attrs = listing.attrs
    return kept


def with_labels(images: ImageSet, folder: Path, task: Task | None = None) -> tuple[ImageSet, Task]:
    """Read and check the masks that `with_label_files` matched. Those with no label are left out.

    Args:
        images: The micrographs.
        folder: The masks' folder, which may hold a `classes.csv`.
        task: That of a fitted model, whose classes the masks must keep to.
    """
    folder, manifest = absolute(folder), images.manifest
    legend = read_legend(folder) or (task.legend if task else ())
    as_colours = bool(legend) and is_colour(legend[0][0])
    shown, digests = [], []
    for micrograph, row in enumerate(manifest.to_dict("records")):
        places, values = _read(images, micrograph, row[LABELS], as_colours)
        counts = np.bincount(places[images.valid(micrograph)], minlength=len(values))
        shown.append({values[place] for place in np.flatnonzero(counts)} - {TRANSPARENT})
        digests.append(content_key(places, values))
    by_file = dict(zip(manifest[LABELS], shown, strict=True))
    legend = legend or _legend_of(by_file, folder)
    found = set().union(*shown)
    task = task or _new_task(legend, found, folder)
    classes = _class_indices(legend, task, found, folder)
    _report_unnamed(by_file, classes, folder)
    present = [sorted({classes[value] for value in own & classes.keys()}) for own in shown]
    manifest = manifest.assign(
        target=[tuple(task.class_names[index] for index in own) for own in present],
        **{
            LABELS: [
                LabelMask(*own, classes) for own in zip(manifest[LABELS], digests, strict=True)
            ]
        },
    )
    labelled = manifest["target"].map(len) > 0
    if not labelled.all():
        log.info(f"Passing over masks with no label: {some_of(manifest['path'][~labelled])}.")
    return images.with_manifest(manifest[labelled]), task


def class_mask(images: ImageSet, micrograph: int) -> np.ndarray:
    """Return the class index, `UNLABELLED` or `EXCLUDED` of each pixel of `images.image`."""
    mask: LabelMask = images.manifest[LABELS].iloc[micrograph]

    def read() -> np.ndarray:
        places, values = _read(images, micrograph, mask.path, is_colour(min(mask.classes)))
        indices = np.array([mask.classes.get(value, UNLABELLED) for value in values], np.int16)
        return np.where(images.valid(micrograph), indices[places], np.int16(EXCLUDED))

    return images.cache.fetch(content_key(mask, images.key(micrograph)), read)


def has_labels(images: ImageSet) -> bool:
    """Tell whether an image set came from `with_labels`."""
    return LABELS in images.manifest and isinstance(images.manifest[LABELS].iloc[0], LabelMask)


def resized_labels(labels: np.ndarray, shape: Any) -> np.ndarray:
    """Bring (height, width) labels to another `shape` without mixing them."""
    if labels.shape == tuple(shape):
        return labels
    return cv2.resize(labels, (int(shape[1]), int(shape[0])), interpolation=cv2.INTER_NEAREST_EXACT)


def _read(
    images: ImageSet, micrograph: int, path: str, as_colours: bool
) -> tuple[np.ndarray, list[str]]:
    row = images.manifest.iloc[[micrograph]].to_dict("records")[0]
    places, values = read_values(path, row["page"] - 1, as_colours)
    places = fitted_mask(places, (row["height"], row["width"]), row["bar_rows"], row["path"])
    return resized_labels(places.astype(np.int32), images.shapes[micrograph]), values


def _legend_of(shown: dict[str, set[str]], folder: Path) -> Legend:
    """Without a `classes.csv`, every value is a class named after itself, if that is plain."""
    remedy = (
        f"Write {folder / CLASSES_FILE} with the header value,name and a row for each class, such "
        "as 1,pearlite. Values that it leaves out are unlabelled."
    )
    values = sorted(set().union(*shown.values()) - {"-1"}, key=natural_key)
    for path, own in shown.items():
        if zero := own.intersection(_ZERO):
            raise InputError(
                f"The mask {path} holds the value {min(zero)}, which may be a class or mean "
                f"unlabelled. The masks hold {some_of(values)}. {remedy}"
            )
    if len(values) > MAX_CLASSES or len(set(map(is_colour, values))) > 1:
        raise InputError(
            f"The masks in {folder} hold {len(values)} values ({some_of(values)}), which can't "
            f"all be classes. {remedy}"
        )
    return tuple(zip(values, values, strict=True))


def _new_task(legend: Legend, found: set[str], folder: Path) -> Task:
    names = tuple(dict.fromkeys(name for _, name in legend))
    drawn = {name for value, name in legend if value in found}
    if absent := [f"{name} ({value})" for value, name in legend if name not in drawn]:
        raise InputError(
            f"{folder / CLASSES_FILE} names {some_of(absent)}, but the masks hold only "
            f"{some_of(sorted(found, key=natural_key))}. Label each class, or correct that file."
        )
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(
            f"The masks in {folder} have {len(names)} of the 2 to {MAX_CLASSES} classes that a map "
            f"can have. Label the background too, and name it in {CLASSES_FILE}."
        )
    return Task(names, name="constituents", legend=legend)


def _class_indices(legend: Legend, task: Task, found: set[str], folder: Path) -> dict[str, int]:
    known = {normalize_name(name): index for index, name in enumerate(task.class_names)}
    named = {value: name for value, name in legend if value in found}
    if strange := [name for name in named.values() if normalize_name(name) not in known]:
        raise InputError(
            f"The masks in {folder} have the class {strange[0]!r}, but the model knows only "
            f"{some_of(task.class_names)}. Rename or remove it in {CLASSES_FILE}."
        )
    if not named:
        raise InputError(
            f"The masks in {folder} hold {some_of(sorted(found))}, none of which is a class. Name "
            f"their values in {CLASSES_FILE} there."
        )
    return {value: known[normalize_name(name)] for value, name in named.items()}


def _report_unnamed(shown: dict[str, set[str]], classes: dict[str, int], folder: Path) -> None:
    unnamed = {path: own - {*classes, *_USUALLY_BLANK} for path, own in shown.items()}
    if values := sorted(set().union(*unnamed.values()), key=natural_key):
        first = next(path for path, own in unnamed.items() if own)
        log.warning(
            f"Taking the values {some_of(values)} as unlabelled, as in {first}. If one is a class, "
            f"name it in {folder / CLASSES_FILE}."
        )
