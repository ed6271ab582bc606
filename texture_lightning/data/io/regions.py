"""The valid area of one picture: what is left without marks, surround and the user's mask."""

from typing import NamedTuple

import cv2
import numpy as np

from texture_lightning.data.io.boxes import NO_BOXES, RelativeBoxes, clear_boxes, to_pixels
from texture_lightning.data.io.marks import find_marks, is_neutral
from texture_lightning.data.io.surround import find_surround

# Larger pictures are searched in every nth row and column, which keeps inks pure.
_WORKING_PIXELS = 2_500_000
_MIN_SIDE = 32
_MID_GREY = 128


class Masking(NamedTuple):
    """Whether each picture is searched for marks and a surround, and the boxes that all lose."""

    search: bool = True
    boxes: RelativeBoxes = ()


class Regions(NamedTuple):
    """A picture and what counts of it.

    Attributes:
        pixels: The picture, in grey if its valid area has no colour.
        valid: False on everything that is left out.
        marks: The boxes of the marks that the search found, in pixels.
    """

    pixels: np.ndarray
    valid: np.ndarray
    marks: np.ndarray


def find_regions(
    pixels: np.ndarray, masking: Masking, excluded: np.ndarray | None = None
) -> Regions:
    """Find the valid area of an 8-bit picture. What is excluded or boxed has no say in it."""
    if masking == Masking(search=False) and excluded is None:
        return Regions(pixels, np.broadcast_to(True, pixels.shape[:2]), NO_BOXES)
    valid = np.ones(pixels.shape[:2], bool) if excluded is None else ~excluded
    clear_boxes(valid, to_pixels(masking.boxes, valid.shape))
    step = int(np.ceil(np.sqrt(valid.size / _WORKING_PIXELS)))
    small, seen = pixels[::step, ::step].copy(), valid[::step, ::step].copy()
    small[~seen] = _MID_GREY
    marks = NO_BOXES
    if masking.search and min(seen.shape) >= _MIN_SIDE and seen.any():
        grey = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        marks = find_marks(small, grey, seen)
        clear_boxes(seen, marks)
        clear_boxes(valid, step * marks)
        if (surround := find_surround(grey, seen)).any():
            seen &= ~surround
            valid &= _enlarged(~surround, valid.shape)
    if pixels.ndim == 3 and seen.any() and is_neutral(small, seen):
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return Regions(pixels, valid, step * marks)


def _enlarged(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if mask.shape == shape:
        return mask
    inner = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8))
    return cv2.resize(inner, shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)
