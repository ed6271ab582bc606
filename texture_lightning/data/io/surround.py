"""Finding the blank parts around a picture: frames, the outside of a round field, and fill."""

from typing import Any

import cv2
import numpy as np

_WORKING_SIDE = 320
_MIN_SIDE_SHARE = 0.95
_MAX_FIELDS = 3
_MIN_CORNER_FILL = 0.04  # of the picture
_MAX_THIN_FRAME = 16
_DARK, _BRIGHT = 48, 248
_NOISE = 5  # grey levels either way in a black or white surround; other fill is exact
_CORNERS = ([0, 0, -1, -1], [0, -1, 0, -1])


def find_surround(grey: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Mark the blank pixels that lie around the picture.

    A surround has one level, and takes a whole side, all four corners, or a large corner if the
    level is found nowhere else. It leaves a field that is in few pieces and mostly of other levels,
    which a pore, a phase or a drawing doesn't.

    Args:
        grey: The picture in 8 bits.
        known: False on pixels that are already left out.
    """
    surround = np.ones(grey.shape, bool)
    inside = _inside_frame(grey, known)
    grey, known = grey[inside], known[inside]
    if not known.any():
        return surround
    step = -(-max(grey.shape) // _WORKING_SIDE)
    rows, columns = (np.linspace(0, n - 1, -(-n // step)).astype(int) for n in grey.shape)
    small, seen = grey[rows][:, columns].astype(np.int16), known[rows][:, columns]
    blank = np.zeros(small.shape, np.uint8)
    for level in np.unique(small[_CORNERS][seen[_CORNERS]]):
        differences = np.abs(small - level)
        tolerance = 0.0
        if level <= _DARK or level >= _BRIGHT:
            # A dim picture has its detail within a few levels of black.
            tolerance = min(_NOISE, np.mean(differences, where=seen) / 6)
        blank |= _around_field((differences <= tolerance) & seen, seen)
    surround[inside] = False
    if blank.any():
        # The margin takes the blurred rim of the field too.
        blank = cv2.dilate(blank, np.ones((5, 5), np.uint8))
        surround[inside] = cv2.resize(blank, grey.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return surround


def _inside_frame(grey: np.ndarray, known: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns that are left when lines of one level are cut from each side."""
    rows = _plain_ends(grey, known)
    columns = _plain_ends(grey[rows].T, known[rows].T)
    return _plain_ends(grey[:, columns], known[:, columns]), columns


def _plain_ends(grey: np.ndarray, known: np.ndarray) -> slice:
    def is_plain(row: int) -> bool:
        levels = grey[row][known[row]]
        return len(levels) > 0 and int(np.ptp(levels)) <= 2

    first, last = 0, len(grey)
    while first < last and is_plain(first):
        first += 1
    while first < last and is_plain(last - 1):
        last -= 1
    if first == last and grey.size and np.ptp(grey[known]) > 2:
        return slice(0, len(grey))  # stripes or a ramp
    # Blank rows at the edge of a drawing are more of its background.
    ends = [row for row in (first - 1, last) if 0 <= row < len(grey) and first < last]
    for row in ends:
        level = int(grey[row][known[row]][0])
        if np.mean(np.abs(grey[first:last:4, ::4].astype(np.int16) - level) <= 2) > 0.5:
            return slice(0, len(grey))
    if grey.size and last - first > 4 * _MAX_THIN_FRAME:
        first += _thin_frame(grey[first:], known[first:])
        last -= _thin_frame(grey[:last][::-1], known[:last][::-1])
    return slice(first, last)


def _thin_frame(grey: np.ndarray, known: np.ndarray) -> int:
    """Count the first rows if they are a black or white line that compression has made uneven."""
    rows = grey[: 3 * _MAX_THIN_FRAME]
    for is_ink in (rows <= 24, rows >= 230):
        shares = (is_ink & known[: len(rows)]).sum(axis=1) / known[: len(rows)].sum(axis=1).clip(1)
        thickness = int((shares >= 0.97).argmin())
        if (
            0 < thickness <= _MAX_THIN_FRAME
            and known[0].mean() > 0.5
            and shares[thickness + 1 :].max() < 0.5
        ):
            return thickness + 1
    return 0


def _around_field(blank: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return the part of `blank` that is a surround, with whatever specks lie in it."""
    nothing = np.zeros(blank.shape, np.uint8)
    sides: list[Any] = [np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]]
    whole = [
        side
        for side in sides
        if seen[side].mean() > 0.5 and blank[side][seen[side]].mean() >= _MIN_SIDE_SHARE
    ]
    in_corners = seen[_CORNERS].sum() >= 2 and (blank | ~seen)[_CORNERS].all()
    if not (whole or in_corners or blank.mean() >= _MIN_CORNER_FILL):
        return nothing
    # Opening cuts off the pores and boundaries that happen to reach the surround.
    solid = cv2.morphologyEx(blank.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    labels = cv2.connectedComponents(solid | ~seen, connectivity=4)[1]
    seeds = [labels[side] for side in whole]
    corners = labels[_CORNERS]
    if in_corners and corners.all():
        seeds.append(corners)
    outside = np.isin(labels, np.setdiff1d(np.concatenate(seeds or [corners]), [0])) & (solid > 0)
    if not seeds and (outside.mean() < _MIN_CORNER_FILL or (blank & ~outside).mean() > 0.005):
        return nothing
    # A round or turned field leaves thin wedges along the sides.
    wedges = blank.copy()
    wedges[5:-5, 5:-5] = False
    labels = cv2.connectedComponents((outside | wedges).view(np.uint8))[1]
    outside = np.isin(labels, np.unique(labels[outside]))
    _, pieces, stats, _ = cv2.connectedComponentsWithStats((~outside).view(np.uint8))
    sizes = stats[1:, cv2.CC_STAT_AREA]
    if not len(sizes):
        return nothing
    fields = 1 + np.flatnonzero(sizes >= sizes.max() / 10)
    field = np.isin(pieces, fields)
    is_whole = len(fields) <= _MAX_FIELDS and field.sum() >= 0.85 * sizes.sum()
    if not is_whole or field.mean() < 0.02 or blank[field].mean() > 0.2:
        return nothing
    return (~field & seen).view(np.uint8)
