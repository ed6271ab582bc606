"""A picture as tiles are cut from it: filled where it isn't valid."""

import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from texture_lightning.data.cache import content_key
from texture_lightning.data.io.boxes import to_relative
from texture_lightning.data.io.fill import filled
from texture_lightning.data.io.formats.pages import Decoded
from texture_lightning.data.io.masks import excluded_pixels
from texture_lightning.data.io.options import ReadOptions
from texture_lightning.data.io.reader import picture_of, to_micrograph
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
        bar_rows: How many rows were cut from the bottom.
    """

    pixels: np.ndarray
    valid: np.ndarray | None
    digest: str
    mark_boxes: str
    bar_rows: int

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
    decoded: Decoded,
    options: ReadOptions,
    masking: Masking,
    mask: np.ndarray | str | None,
    name: str,
) -> MaskedImage:
    """Leave out a micrograph's marks, its surround and what the user's `mask` covers.

    Raises:
        InputError: If the mask has another size.
    """
    decoded, excluded = without_excluded(decoded, options, mask, name)
    micrograph = to_micrograph(decoded, options, name)
    pixels, valid, marks = find_regions(micrograph.pixels, masking, excluded)
    boxes = json.dumps(to_relative(marks[:_MAX_BOXES], valid.shape).round(5).tolist())
    if valid.all():
        return MaskedImage(pixels, None, content_key(pixels), boxes, micrograph.bar_rows)
    if valid.any():
        pixels = filled(pixels, valid)
    return MaskedImage(pixels, valid, content_key(pixels, valid), boxes, micrograph.bar_rows)


def without_excluded(
    decoded: Decoded, options: ReadOptions, mask: np.ndarray | str | None, name: str
) -> tuple[Decoded, np.ndarray | None]:
    """Return an image whose excluded samples can't sway its range, and which pixels those are."""
    if mask is None:
        return decoded, None
    picture, bar_rows = picture_of(decoded, options, name)
    excluded, samples = excluded_pixels(mask, picture.shape, bar_rows, name), decoded.samples
    if samples.dtype != np.uint8 and not excluded.all():
        samples = samples.copy()
        above = samples[: len(picture)]
        above[excluded] = np.resize(above[~excluded], (excluded.sum(), *samples.shape[2:]))
    return replace(decoded, samples=samples, bar_rows=bar_rows), excluded


def why_nothing_is_left(name: str, has_mask: bool) -> str:
    """Return the message for a micrograph that has no valid pixel."""
    if has_mask:
        return (
            f"Nothing is left of {name}: its mask covers all of it, or all that isn't blank. Make "
            "the mask 0 on the pixels to keep, or remove the micrograph."
        )
    return (
        f"Nothing is left of {name}: it is blank, but for any marks. Remove it, or keep every "
        "pixel by setting marks to false in fit, compare or features."
    )
