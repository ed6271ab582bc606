"""What every decoder gives: the images in a file, each decoded when it is asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from texture_lightning.data.io.instruments import Source, stated

MAX_PIXELS = 1_000_000_000

# EXIF orientation -> whether to transpose, then the steps along rows and columns.
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


class TooLarge(Exception):
    """An image has more than `MAX_PIXELS`."""


@dataclass(frozen=True)
class Decoded:
    """Upright (H, W) or (H, W, channels) samples without alpha, and what the file states."""

    samples: np.ndarray
    pixel_size: float | None = None
    bar_rows: int | None = None
    bits: int | None = None


@dataclass(frozen=True)
class Page:
    """One image of an open file.

    Attributes:
        decode: Reads it, with all its channels.
        is_8_bit: Whether its header shows that it needs no range.
        scene: Equal for the file's pages that show one field.
    """

    decode: Callable[[], Decoded]
    is_8_bit: bool
    scene: tuple[int, ...] = ()


def check_size(pixels: int) -> None:
    """Raise `TooLarge` for more than `MAX_PIXELS`."""
    if pixels > MAX_PIXELS:
        raise TooLarge


def upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation."""
    transposed, row_step, column_step = _ORIENTATIONS.get(orientation, (False, 1, 1))
    return (samples.swapaxes(0, 1) if transposed else samples)[::row_step, ::column_step]


def described(source: Source, bits: int | None) -> Decoded:
    """Add what an image's maker states to it, and to the depth that its format states."""
    found = stated(source)
    bar_rows = found.rows and len(source.samples) - found.rows
    return Decoded(source.samples, found.pixel_size, bar_rows, bits or found.bits)


def stack_pages(
    sizes: Mapping[str, int],
    plane: Callable[[dict[str, int]], Decoded],
    is_8_bit: bool,
    scene: int,
    scene_axes: str,
) -> list[Page]:
    """Return a page for each place in a stack, with the planes along axis C as its channels.

    Args:
        sizes: The length of each axis that leads to a plane.
        plane: Decodes the plane at an index along each axis.
        is_8_bit: As in `Page`.
        scene: The stack's number in the file.
        scene_axes: The axes that move the stage. All others stay on one field.
    """

    def decode(place: dict[str, int]) -> Decoded:
        if "C" not in sizes:
            return plane(place)
        planes = [plane(place | {"C": channel}) for channel in range(sizes["C"])]
        return replace(planes[0], samples=np.dstack([one.samples for one in planes]))

    axes = [axis for axis in sizes if axis != "C"]
    pages = []
    for index in product(*(range(sizes[axis]) for axis in axes)):
        place = dict(zip(axes, index, strict=True))
        position = (place[axis] for axis in scene_axes if axis in place)
        pages.append(Page(partial(decode, place), is_8_bit, (scene, *position)))
    return pages
