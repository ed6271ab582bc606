"""The valid area of one picture: what is left without its marks and its surround."""

from typing import NamedTuple

import cv2
import numpy as np

from texture_lightning.data.io.boxes import NO_BOXES, clear_boxes
from texture_lightning.data.io.marks import find_marks, is_neutral
from texture_lightning.data.io.surround import find_surround

# Larger pictures are searched in every nth row and column, which keeps inks pure.
_WORKING_PIXELS = 2_500_000
_MIN_SIDE = 32
_MID_GREY = 128


class Regions(NamedTuple):
    """What the search of one picture found.

    Attributes:
        valid: False on marks, on the surround and on what was left out beforehand.
        marks: The marks' boxes, in pixels.
        colour: Whether the valid area has any colour.
    """

    valid: np.ndarray
    marks: np.ndarray
    colour: bool


def find_regions(pixels: np.ndarray, known: np.ndarray | None = None) -> Regions:
    """Search an 8-bit picture for marks and a surround, reading no pixel where `known` is False."""
    height, width = pixels.shape[:2]
    valid = np.ones((height, width), bool) if known is None else known.copy()
    step = int(np.ceil(np.sqrt(height * width / _WORKING_PIXELS)))
    small, seen = pixels[::step, ::step].copy(), valid[::step, ::step].copy()
    small[~seen] = _MID_GREY
    marks = NO_BOXES
    if min(seen.shape) >= _MIN_SIDE and seen.any():
        grey = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        marks = step * find_marks(small, grey, seen)
        clear_boxes(valid, marks)
        surround = find_surround(grey, np.ascontiguousarray(valid[::step, ::step]))
        if surround.any():
            kept = (~surround).view(np.uint8)
            if step > 1:
                kept = cv2.erode(kept, np.ones((3, 3), np.uint8))
                kept = cv2.resize(kept, (width, height), interpolation=cv2.INTER_NEAREST)
            valid &= kept.view(bool)
    seen = valid[::step, ::step]
    return Regions(valid, marks, small.ndim == 3 and bool(seen.any()) and not is_neutral(small, seen))
