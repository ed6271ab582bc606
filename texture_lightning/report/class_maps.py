"""A map of classes as files: labels that image editors read, and an overlay for people."""

import io

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.label_values import is_colour
from texture_lightning.data.pixel_labels import class_mask
from texture_lightning.data.task import Task
from texture_lightning.report.figures import colours
from texture_lightning.report.rendering import shrink

_TINT = 0.35
_MAX_OVERLAY = 2000


def class_colours(task: Task) -> np.ndarray:
    """Return each class's RGB bytes: the masks' own, or else those of the figures."""
    if task.per_pixel and is_colour(task.legend[0][0]):
        return np.array([list(bytes.fromhex(value[1:])) for value in _values(task)], np.uint8)
    return (255 * colours(task.n_outputs)[:, :3]).round().astype(np.uint8)


def label_png(classes: np.ndarray, valid: np.ndarray, task: Task) -> bytes:
    """Return a palette PNG of the training masks' values, or 16-bit grey if those pass 255.

    Pixels that aren't valid get a value that is no class, and are transparent.
    """
    texts = _values(task)
    numbered = not is_colour(texts[0])
    values = [int(text) for text in texts] if numbered else list(range(1, len(texts) + 1))
    taken = {int(value) for value, _ in task.legend} if numbered else set(values)
    blank = next(value for value in (0, *range(255, 0, -1), 2**16 - 1) if value not in taken)
    kind = np.uint8 if max(blank, *values) < 256 else np.uint16
    labels = cv2.LUT(classes, np.resize(np.array(values, kind), 256))
    labels[~valid] = blank
    image = Image.fromarray(labels)
    if kind is np.uint8:
        palette = np.zeros((256, 3), np.uint8)
        palette[values] = class_colours(task)
        image.putpalette(palette.tobytes())
    return _png(image, transparency=blank)


def overlay(
    image: np.ndarray, classes: np.ndarray, valid: np.ndarray, task: Task, side: int = _MAX_OVERLAY
) -> np.ndarray:
    """Tint the `valid` pixels of an image by class. The RGB result is at most `side` either way."""
    pixels = np.atleast_3d(shrink(image, side))
    size = pixels.shape[1::-1]
    classes, valid = (
        cv2.resize(own.astype(np.uint8, copy=False), size, interpolation=cv2.INTER_NEAREST_EXACT)
        for own in (classes, valid)
    )
    tinted = (
        np.float32(1 - _TINT) * pixels
        + np.float32(_TINT) * class_colours(task)[np.where(valid, classes, 0)]
    )
    return np.where(valid[..., None], tinted, pixels).astype(np.uint8)


def mask_and_map(
    images: ImageSet, micrograph: int, classes: np.ndarray, task: Task, side: int
) -> list[np.ndarray]:
    """Return three `overlay`s of a micrograph: of nothing, of its mask, and of its map."""
    image, mask = images.image(micrograph), class_mask(images, micrograph)
    layers = (
        (classes, np.zeros_like(classes)),
        (mask, mask >= 0),
        (classes, images.valid(micrograph)),
    )
    return [overlay(image, own, shown, task, side) for own, shown in layers]


def legend_table(task: Task) -> pd.DataFrame:
    """Return the `classes.csv` under which maps can serve as masks."""
    return pd.DataFrame({"value": _values(task), "name": task.class_names})


def picture_png(pixels: np.ndarray) -> bytes:
    """Return a picture as a PNG."""
    return _png(Image.fromarray(pixels), compress_level=1)


def _values(task: Task) -> list[str]:
    first = {name: value for value, name in reversed(task.legend)}
    return [first[name] for name in task.class_names]


def _png(image: Image.Image, **options: int) -> bytes:
    with io.BytesIO() as file:
        image.save(file, "PNG", **options)
        return file.getvalue()
