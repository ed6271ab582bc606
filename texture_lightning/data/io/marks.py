"""Finding what an instrument drew on one picture: boxes, scale bars, lettering and colour.

Marks are drawn in a pure ink, and unlike a pore or a saturated phase they are ruled: a box or bar
has level, straight sides, and glyphs share their top and bottom rows.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import compress, product

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from texture_lightning.data.io.boxes import (
    NO_BOXES,
    areas,
    clear_boxes,
    component_boxes,
    enclosing,
    intersections,
    merged,
    padded,
)

_EDGE_BAND = 0.25  # of the height: bars and lettering lie this near the top or the bottom
_MARGIN = 4  # pixels, for outlines, shadows and JPEG ringing
_MIN_RUN = 12
_MIN_BAR_LENGTH = 28
_MAX_BAR_SHARE = 0.7  # of the width
_MIN_BAR_AREA = 90  # a thin lamella can run level for a while
_MAX_RECTANGLES = 8  # more of them are the texture itself
_MAX_INK_SHARE = 0.6  # a picture with more of one ink is a drawing
_MIN_GLYPH_HEIGHT = 6
_MIN_GLYPHS = 3
_MAX_GLYPHS = 600
_MIN_EDGE_STEP = 40  # grey levels
_PURE_COLOUR = 90
_NEUTRAL_CHROMA = 6
_MARK_CHROMA = 48
_MAX_COLOURED_SHARE = 0.15


def find_marks(pixels: np.ndarray, grey: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the boxes of the marks on a picture, in pixels.

    Args:
        pixels: 8-bit, grey or RGB.
        grey: Its luma.
        known: False on pixels that are already left out. These must hold mid-grey.
    """
    counts = cv2.calcHist([grey], [0], known.view(np.uint8), [256], [0, 256]).ravel()
    shares = counts.cumsum() / counts.sum()
    spread = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    if _is_drawing(shares, spread[known & (grey != counts.argmax())][::7]):
        return NO_BOXES
    flat = spread <= 1
    found = [padded(_rectangles(flat & known, grey, min_height=_MIN_RUN + 1), 1)]
    anchors = []
    for ink, levels in _inks(pixels, grey, shares):
        if np.count_nonzero(ink) >= _MIN_BAR_LENGTH:
            rectangles = _rectangles(ink, levels, min_height=1)
            found.append(rectangles[rectangles[:, 3] - rectangles[:, 1] > _MIN_RUN])
            anchors += [(box, ink) for box in (*rectangles, *_lettering(ink, levels))]
    boxes = padded(np.vstack(found), _MARGIN)
    for box, ink in anchors:
        # What is written in a box ends with the box.
        is_larger = areas(boxes) > 2.5 * areas(padded(box, _MARGIN))
        if not np.any(is_larger & (intersections(box, boxes) == areas(box))):
            found.append(_with_caption(box, ink)[None])
    if pixels.ndim == 3:
        found.append(_colour_on_grey(pixels, known))
    return merged(padded(np.vstack(found), _MARGIN))


def is_neutral(pixels: np.ndarray, valid: np.ndarray) -> bool:
    """Tell whether an RGB picture is grey where it is valid, but for compression noise."""
    return bool(np.mean(_chroma(pixels)[valid] > _NEUTRAL_CHROMA) < 0.001)


def _is_drawing(shares: np.ndarray, spreads: np.ndarray) -> bool:
    """Tell whether a picture is black and white, or made of flat patches, as all marks are.

    Args:
        shares: Its cumulative histogram.
        spreads: The range of levels around pixels that aren't of its commonest level.
    """
    is_inked = max(shares[8], 1 - shares[246]) > _MAX_INK_SHARE and shares[222] - shares[32] < 0.2
    return bool(is_inked or np.count_nonzero(spreads) < 0.25 * len(spreads))


def _chroma(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(pixels)
    return cv2.max(cv2.max(red, green), blue) - cv2.min(cv2.min(red, green), blue)


def _inks(
    pixels: np.ndarray, grey: np.ndarray, shares: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield white, black and the six pure colours, each as a mask and the levels behind it."""
    # The farther the picture stays from an ink, the more of a smoothed stroke can count as ink.
    dark, bright = np.searchsorted(shares, [0.1, 0.9]).tolist()
    yield grey >= min(max((bright + 255) // 2, 200), 240), grey
    yield grey <= min(max(dark // 2, 14), 55), grey
    if pixels.ndim == 3:
        channels = cv2.split(pixels)
        for lit in product((False, True), repeat=3):
            if 0 < sum(lit) < 3:
                unlit = compress(channels, np.logical_not(lit))
                purity = cv2.subtract(
                    reduce(cv2.min, compress(channels, lit)), reduce(cv2.max, unlit)
                )
                yield purity >= _PURE_COLOUR, purity


def _rectangles(ink: np.ndarray, levels: np.ndarray, min_height: int) -> np.ndarray:
    """Return the bars and boxes of one ink. A box may have anything written in it."""
    height, width = ink.shape
    along = np.ones((1, _MIN_RUN + 1), np.uint8)
    runs = cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_OPEN, along)
    # A scale bar may cut its box's runs in two.
    bridged = cv2.morphologyEx(runs, cv2.MORPH_CLOSE, along.T)
    boxes = np.unique(np.vstack([component_boxes(runs), component_boxes(bridged)]), axis=0)
    sizes = boxes[:, 2:] - boxes[:, :2]
    min_width = max(_MIN_BAR_LENGTH, width // 32) if width > 160 else _MIN_RUN
    found = set()
    for left, top, right, bottom in boxes[(sizes >= (min_width, min_height)).all(axis=1)].tolist():
        # Ink that touches the rectangle, such as a bright grain or a tick, fills no row or column.
        for box in _trimmed(runs[top:bottom, left:right]):
            box += (left, top, left, top)
            across, down = box[2:] - box[:2]
            is_inside = box[1] > _EDGE_BAND * height and box[3] < (1 - _EDGE_BAND) * height
            if across < min_width or down < min_height:
                continue
            if down > _MIN_RUN:
                is_mark = _is_box(ink, levels, *box)
            else:
                fits = _MIN_BAR_LENGTH <= across <= _MAX_BAR_SHARE * width and not is_inside
                is_mark = fits and across * down >= _MIN_BAR_AREA and _is_bar(ink, levels, *box)
            if is_mark:
                found.add(tuple(box))
                break
    return np.array(sorted(found)) if 0 < len(found) <= _MAX_RECTANGLES else NO_BOXES


def _trimmed(part: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the rectangles that a patch of ink would be without what touches it."""
    filled = part.sum(axis=1)
    for least in (0.85 * filled.max(), 0.85 * np.median(filled), 0.5 * filled.max()):
        first, last = np.flatnonzero(filled >= least)[[0, -1]]
        edges = np.diff(part[first] & part[last], prepend=0, append=0).nonzero()[0].reshape(-1, 2)
        if len(edges):
            left, right = edges[np.diff(edges).argmax()]
            yield np.array([left, first, right, last + 1])


def _is_bar(
    ink: np.ndarray, levels: np.ndarray, left: int, top: int, right: int, bottom: int
) -> bool:
    """Tell whether a thin rectangle is of one level, and stands out along both of its sides."""
    if top < 2 or bottom > len(ink) - 2 or ink[top:bottom, left:right].mean() < 0.95:
        return False
    row = (top + bottom) // 2
    if ink[row].mean() > _MAX_BAR_SHARE:
        return False  # a piece of a longer stripe
    middle = levels[row, left:right].astype(int)
    step = np.abs(levels[[top - 2, bottom + 1], left:right] - middle).mean(axis=1).min()
    touching = ink[[top - 1, bottom], left:right].mean(axis=1).max()
    # The shorter it is, the likelier a lamella looks like it.
    allowed = min(0.5, (right - left) / 200)
    return bool(step >= _MIN_EDGE_STEP and middle.std() < 0.2 * step and touching <= allowed)


def _is_box(
    ink: np.ndarray, levels: np.ndarray, left: int, top: int, right: int, bottom: int
) -> bool:
    """Tell whether ink runs all around a rectangle and ends there."""
    steps = []
    for mask, values, span, ends in (
        (ink, levels, slice(left, right), (top, bottom - 1)),
        (ink.T, levels.T, slice(top, bottom), (left, right - 1)),
    ):
        for line, outwards in zip(ends, (-1, 1), strict=True):
            if mask[line, span].mean() < 0.85:
                return False
            if 0 <= (beyond := line + 2 * outwards) < len(mask):
                if mask[line + outwards, span].mean() > 0.65:
                    return False
                steps.append(np.abs(values[line, span].astype(int) - values[beyond, span]).mean())
    return len(steps) >= 2 and bool(np.mean(steps) >= 8)


def _lettering(ink: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the lines of glyphs, or of a ruler's ticks, near the top and the bottom."""
    height = len(ink)
    band = round(_EDGE_BAND * height)
    lines = _lines(ink, levels, 0, band) + _lines(ink, levels, height - band, height)
    # A lattice of particles has such lines in the middle too.
    if not lines or len(_lines(ink, levels, band, height - band)) >= max(len(lines) / 2, 2):
        return NO_BOXES
    return np.array(lines)


def _lines(ink: np.ndarray, levels: np.ndarray, top: int, bottom: int) -> list[np.ndarray]:
    """Return the boxes of the lines of glyphs that lie between two rows."""
    ink, levels = ink[top:bottom], levels[top:bottom]
    boxes = component_boxes(ink)
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    fits = (heights >= _MIN_GLYPH_HEIGHT) & (widths <= 3 * heights)
    glyphs = boxes[fits & (boxes[:, 1] > 0) & (boxes[:, 3] < len(ink))][:_MAX_GLYPHS]
    lines = [enclosing(line) for line in _aligned(glyphs) if _is_drawn(line, ink, levels)]
    return [line + np.array([0, top, 0, top]) for line in lines]


def _aligned(glyphs: np.ndarray) -> list[np.ndarray]:
    """Group glyphs that stand near each other on one baseline."""
    if len(glyphs) < _MIN_GLYPHS:
        return []
    left, top, right, bottom = glyphs.T.astype(np.int16)
    height = bottom - top
    lower, taller = np.minimum.outer(height, height), np.maximum.outer(height, height)
    slack, gap = (lower + 2) // 12, np.abs(np.subtract.outer(left + right, left + right)) // 2
    level = np.abs(np.subtract.outer(bottom, bottom)) <= slack
    alike = np.abs(np.subtract.outer(top, top)) <= slack
    linked = level & np.where(
        alike, gap <= 4 * taller, (gap <= 2 * taller) & (taller < 1.6 * lower)
    )
    joined = linked.sum(axis=1) > 1
    if joined.sum() < _MIN_GLYPHS:
        return []
    labels = connected_components(linked[joined][:, joined], directed=False)[1]
    lines = np.flatnonzero(np.bincount(labels) >= _MIN_GLYPHS)
    return [glyphs[joined][labels == line] for line in lines]


def _is_drawn(line: np.ndarray, ink: np.ndarray, levels: np.ndarray) -> bool:
    """Tell a line of glyphs from particles that happen to lie in a row."""
    on_baseline, of_one_height = (np.bincount(line[:, side]).max() for side in (3, 1))
    if on_baseline < _MIN_GLYPHS or of_one_height < 2:
        return False
    left, top, right, bottom = enclosing(line)
    window = np.s_[top - 1 : bottom + 1, max(left - 1, 0) : right + 1]
    strokes, values = ink[window], levels[window].astype(int)
    rims = [np.abs(np.diff(values, axis=axis))[np.diff(strokes, axis=axis)] for axis in (0, 1)]
    step, reach = np.concatenate(rims).mean(), (bottom - top) // 2
    around = ink[max(top - reach, 0) : top, left:right], ink[bottom : bottom + reach, left:right]
    crowding = np.mean([part.mean() for part in around]) / ink[top:bottom, left:right].mean()
    # The more ink there is around the line, the more glyphs chance can put on it.
    needed = _MIN_GLYPHS + 10 * max(crowding - 0.1, 0)
    return bool(on_baseline >= needed and step >= _MIN_EDGE_STEP and step * on_baseline >= 240)


def _with_caption(box: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """Grow a bar or a line over the ink beside it: a caption, ticks, or the rest of the line."""
    reach = max(16, max(ink.shape) // 40)
    width, height = box[2:] - box[:2]
    left, top, right, bottom = box
    is_solid = ink[top:bottom, left:right].mean() > 0.95
    if is_solid and width > 4 * height:
        return _with_ink_within(box, ink, 4 * reach, round(2.5 * reach))
    if is_solid or height > 3 * reach or ink[top, left:right].all():
        return box
    box = box.copy()
    for _ in range(3):
        box[::2] = _with_ink_within(box, ink, 3 * height, height // 2 + 1)[::2]
    return _with_ink_within(box, ink, 1, height // 2 + 1)


def _with_ink_within(box: np.ndarray, ink: np.ndarray, across: int, down: int) -> np.ndarray:
    """Extend a box over the patches of ink that end within a distance of it."""
    limits = box + np.array([-across, -down, across, down])
    left, top, right, bottom = padded(limits, 1).clip(0)
    parts = component_boxes(ink[top:bottom, left:right]) + np.array([left, top, left, top])
    is_within = intersections(limits, parts) == areas(parts)
    return enclosing(np.vstack([box, parts[is_within & (parts[:, 3] - parts[:, 1] >= 4)]]))


def _colour_on_grey(pixels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the coloured parts of a picture that has no colour elsewhere."""
    chroma = _chroma(pixels)
    if np.mean(chroma[known] > 2) > _MAX_COLOURED_SHARE:
        return NO_BOXES
    reach = np.ones((_MIN_RUN + 1,) * 2, np.uint8)
    coloured = cv2.morphologyEx((chroma > _MARK_CHROMA).view(np.uint8), cv2.MORPH_CLOSE, reach)
    # JPEG keeps colour at half the resolution, so it bleeds farther.
    boxes = padded(component_boxes(coloured), _MARGIN)
    rest = known.copy()
    clear_boxes(rest, boxes)
    return boxes if len(boxes) <= 4 * _MAX_RECTANGLES and rest.sum() > known.sum() / 2 else NO_BOXES
