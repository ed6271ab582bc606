"""A picture as tiles are cut from it: filled where it isn't valid."""

import json
from typing import NamedTuple

import numpy as np

from texture_lightning.data.cache import content_key
from texture_lightning.data.io.boxes import to_relative
from texture_lightning.data.io.fill import filled
from texture_lightning.data.io.masks import excluded_pixels
from texture_lightning.data.io.reader import Micrograph
from texture_lightning.data.io.regions import Masking, find_regions

_MAX_BOXES = 8
MARK_BOXES_LENGTH = 40 * _MAX_BOXES


class MaskedImage(NamedTuple):
    """Pixels in which nothing is left of what was ignored.

    Attributes:
        pixels: 8-bit, grey or RGB.
        valid: False where they are filled in, or None if they are nowhere.
        digest: A hash of both.
        mark_boxes: Its largest marks, as JSON, in shares of its width and height.
    """

    pixels: np.ndarray
    valid: np.ndarray | None
    digest: str
    mark_boxes: str

    @property
    def valid_share(self) -> float:
        """The share of the pixels that are valid."""
        return 1 if self.valid is None else np.count_nonzero(self.valid) / self.valid.size

    @property
    def brightness(self) -> float:
        """The mean of the valid pixels."""
        kept = self.pixels if self.valid is None else self.pixels[self.valid]
        return float(kept.mean()) if kept.size else np.nan


def masked_image(
    micrograph: Micrograph, masking: Masking, mask: np.ndarray | str | None, name: str
) -> MaskedImage:
    """Leave out a micrograph's marks, its surround and what the user's `mask` covers.

    Raises:
        InputError: If the mask has another size.
    """
    shape, excluded = micrograph.pixels.shape, None
    if mask is not None:
        excluded = excluded_pixels(mask, shape, micrograph.bar_rows, name)
    pixels, valid, marks = find_regions(micrograph.pixels, masking, excluded)
    boxes = json.dumps(to_relative(marks[:_MAX_BOXES], shape).round(5).tolist())
    if valid.all():
        return MaskedImage(pixels, None, content_key(pixels), boxes)
    if valid.any():
        pixels = filled(pixels, valid)
    return MaskedImage(pixels, valid, content_key(pixels, valid), boxes)


def why_nothing_is_left(name: str, has_mask: bool) -> str:
    """Return the message for a micrograph that has no valid pixel."""
    if has_mask:
        return (
            f"Nothing is left of {name}: its mask covers all of it, or all that isn't blank. Make "
            "the mask 0 on the pixels to keep, or remove the micrograph."
        )
    return (
        f"Nothing is left of {name}: it is blank, but for any marks. Remove it, or fit with "
        "--data.marks false to keep every pixel."
    )
