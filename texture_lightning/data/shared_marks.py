"""Finding the marks that many images of a set have in one place. Labels play no part."""

import json
from collections.abc import Callable, Iterable

import cv2
import numpy as np
import pandas as pd

from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.io.boxes import (
    NO_BOXES,
    RelativeBoxes,
    areas,
    component_boxes,
    intersections,
    merged,
    padded,
    to_relative,
)

_MIN_IMAGES = 3
_MIN_IMAGE_SHARE = 0.02
_MIN_ALIKE, _MAX_ALIKE = 6, 400  # images of one size
_MIN_OVERLAP = 0.3
_MAX_AREA = 0.3  # images that have more in common show one scene, or one fixture
_WORKING_PIXELS = 1_300_000
_MIN_SIDE = 32
_WINDOW = 7
_WIDE_WINDOW = 17  # for faint marks
_MARGIN = 4
_MIN_SCORE = 14


def find_shared_marks(
    manifest: pd.DataFrame, load_grey: Callable[[int], np.ndarray], cache: Cache
) -> RelativeBoxes:
    """Return the boxes to leave out of every image of a set.

    They hold the marks that were found on several images, and detail that several have at the
    same pixels, such as a logo or a translucent caption.

    Args:
        manifest: Surveyed micrographs. Their order doesn't matter.
        load_grey: Returns the image of a row, by position.
        cache: Keeps the result.
    """
    distinct = manifest.reset_index(drop=True).drop_duplicates("digest").sort_values("digest")

    def search() -> np.ndarray:
        found = [_recurring([json.loads(boxes) for boxes in distinct["mark_boxes"]])]
        for _, alike in distinct.groupby(["height", "width"]):
            if len(alike) >= _MIN_ALIKE:
                found.append(_static(map(load_grey, alike.index[:_MAX_ALIKE])))
        return merged(np.vstack(found)).round(5)

    boxes = cache.fetch(content_key("shared marks", list(distinct["digest"])), search)
    return tuple(map(tuple, boxes.tolist()))


def _recurring(own: list[list[list[float]]]) -> np.ndarray:
    """Return those of each image's boxes that several other images have too."""
    boxes = np.reshape([box for image in own for box in image], (-1, 4))
    needed = max(_MIN_IMAGE_SHARE * len(own), 2 if len(own) < 20 else _MIN_IMAGES)
    sizes, kept = areas(boxes), []
    for box in np.unique(boxes, axis=0):
        shared = intersections(box, boxes)
        if np.sum(shared >= _MIN_OVERLAP * (sizes + areas(box) - shared)) >= needed:
            kept.append(box)
    found = merged(np.reshape(kept, (-1, 4)))
    return found if areas(found).sum() <= _MAX_AREA else NO_BOXES


def _static(images: Iterable[np.ndarray]) -> np.ndarray:
    """Return the boxes in which images of one size agree on their fine detail, or its lack."""
    total, votes, flats = np.zeros((3, 1, 1), np.int16)
    for grey in images:
        if min(grey.shape) < _MIN_SIDE:
            return NO_BOXES
        signs, flat = _detail(grey)
        total, votes, flats = total + signs, votes + np.abs(signs), flats + flat
    # This sums sign products over all pairs of images, so unrelated images give 0 on average.
    agreement = total.astype(np.float32) ** 2 - votes
    agreement[[0, 1, -2, -1]] = agreement[:, [0, 1, -2, -1]] = 0  # detectors' first lines are odd
    noise = float(votes.mean())
    scores = np.maximum(*(_stands_out(agreement, side, noise) for side in (_WINDOW, _WIDE_WINDOW)))
    # Two or three views of one field agree too.
    is_sure = (scores >= _MIN_SCORE) & (np.abs(total) > _MIN_IMAGES)
    is_flat = cv2.blur(flats.astype(np.float32), (_WINDOW,) * 2) > _MIN_IMAGES + 10 * flats.mean()
    is_sure |= is_flat
    # JPEG ringing reaches a block into a flat box.
    likely = cv2.dilate(is_flat.view(np.uint8), np.ones((25, 25), np.uint8))
    likely[scores >= _MIN_SCORE / 2] = 1
    reach = np.ones((2 * _WINDOW + 1, 4 * _WINDOW + 1), np.uint8)
    boxes = component_boxes(cv2.morphologyEx(likely, cv2.MORPH_CLOSE, reach))
    boxes = boxes[[is_sure[top:bottom, left:right].any() for left, top, right, bottom in boxes]]
    found = to_relative(padded(boxes, _MARGIN), likely.shape)
    found = found[areas(found) <= _MAX_AREA]
    return found if areas(found).sum() <= _MAX_AREA else NO_BOXES


def _stands_out(agreement: np.ndarray, side: int, noise: float) -> np.ndarray:
    """Return by how many deviations each window's mean is above that of a typical window."""
    pooled = cv2.blur(agreement, (side, side))
    low, typical, high = np.quantile(pooled[::3, ::3], [0.16, 0.5, 0.84])
    return (pooled - typical) / max((high - low) / 2, noise / side, 0.1)


def _detail(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return 1 and -1 where a pixel is well above and below its neighbours, and the flat pixels."""
    shrink = np.sqrt(_WORKING_PIXELS / grey.size)
    if shrink < 1:
        grey = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    detail = cv2.subtract(grey, cv2.blur(grey, (5, 5)), dtype=cv2.CV_16S)
    limit = max(2, round(float(np.abs(detail[::4, ::4]).mean())))
    spread = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    # Saturation is flat as well.
    flat = (spread <= 1) & (grey > 4) & (grey < 251)
    return (detail > limit).view(np.int8) - (detail < -limit).view(np.int8), flat
