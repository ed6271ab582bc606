"""Finding an instrument's data bar from the picture alone."""

import cv2
import numpy as np

_MAX_SHARE = 1 / 3  # of the image's height
_MIN_ROWS = 8
_MIN_PICTURE_ROWS = 40
_MAX_COLUMNS = 4096

# Grey-level differences from the bar's background.
_NOISE = 24  # up to here it may be JPEG ringing
_INK = 56

# A row's clutter is its mean of log2(1 + difference). The logarithm makes faint texture in every
# pixel weigh more than strong lettering in a few.
_CLUTTER = np.log2(1 + np.arange(256, dtype=np.float32))
_MAX_CLUTTER = 3.3
_CLUTTER_STEP = 1.0
_BLANK_CLUTTER = 0.02


def searched_rows(height: int) -> int:
    """Return how many bottom rows `count_bar_rows` needs: the tallest bar and as much picture."""
    return round(2 * _MAX_SHARE * height)


def count_bar_rows(foot: np.ndarray) -> int:
    """Return the height of the data bar, or 0 if there is none.

    A bar is a band of one background level across the foot of the image, with a straight top edge
    and with lettering or a scale line on it. A specimen's dark edge has no lettering, and a line
    drawing has no top edge.

    Args:
        foot: The image's last `searched_rows`, in 8-bit grey.
    """
    height, width = foot.shape
    if height < 2 * _MIN_ROWS:
        return 0
    foot = np.ascontiguousarray(foot[:, :: -(-width // _MAX_COLUMNS)])
    last_rows = foot[-max(_MIN_ROWS, height // 16) :]
    background = int(np.bincount(last_rows.ravel()).argmax())
    difference = cv2.LUT(foot, np.abs(np.arange(256) - background).astype(np.uint8))
    clutter = cv2.LUT(difference, _CLUTTER).mean(axis=1)

    tops = np.arange((height + 1) // 2, height - _MIN_ROWS + 1)
    is_edge = (clutter[tops] <= _MAX_CLUTTER) & (clutter[tops - 1] - clutter[tops] >= _CLUTTER_STEP)
    # Where the picture fades into the bar's own shade, the first blank row stands in for the edge.
    is_blank = clutter <= _BLANK_CLUTTER
    for top in tops[is_edge | (is_blank[tops] & ~is_blank[tops - 1])]:  # highest first
        frame = _frame_rows(foot[:top], background)
        if (frame or _picture_ends(clutter, top)) and _is_lettered_band(difference[top:]):
            return int(height - top + frame)
    return 0


def _picture_ends(clutter: np.ndarray, top: int) -> bool:
    """Tell whether the rows from `top` down are plainer than the rows above them."""
    below = clutter[top:]
    above = clutter[:top][-max(len(below), _MIN_PICTURE_ROWS) :]
    # Lower quartiles compare the rows between the lines of text.
    picture, bar = np.quantile(above, 0.25), np.quantile(below, 0.25)
    is_abrupt = above[-4:].min() - below[0] >= _CLUTTER_STEP
    # A line drawing is as plain as a bar and thins out by chance, but its lines cross every row.
    is_crossed = picture < _MAX_CLUTTER and below[:4].min() > picture / 5
    has_edge = below[0] <= _BLANK_CLUTTER or (is_abrupt and not is_crossed)
    return bool(has_edge and picture - bar >= _CLUTTER_STEP)


def _frame_rows(above: np.ndarray, background: int) -> int:
    """Return the thickness of the ruled line that ends `above`, or 0."""
    rows = above[: -max(5, len(above) // 100) - 1 : -1].astype(np.int16)
    level = np.median(rows[0])
    if abs(level - background) < _INK:
        return 0
    at_level = (np.abs(rows - level) <= _NOISE).mean(axis=1)
    thickness = int((at_level >= 0.85).argmin())
    # A line ends at once, where a smooth part of the picture goes on or fades.
    return thickness if at_level[thickness] < 0.6 else 0


def _is_lettered_band(difference: np.ndarray) -> bool:
    """Tell whether rows are mostly background, with marks that stand on a level baseline."""
    width = difference.shape[1]
    bare = (difference <= _NOISE).mean(axis=1)
    # Some rows may be anything: frames, and the sliver of picture under a Zeiss bar.
    if bare.max() < 0.92 or bare.mean() < 0.55 or (bare < 0.3).mean() > 0.25:
        return False
    ink = (difference >= _INK).sum(axis=1)
    on_line, under_line = ink[:-2], ink[2:]
    is_baseline = (
        (on_line - under_line >= np.clip(0.03 * width, 12, 48))
        & (under_line <= on_line / 2)
        & (on_line < 0.8 * width)  # a line across the image is a frame or a stripe
    )
    return bool(is_baseline.any())
