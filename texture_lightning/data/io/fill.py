"""Replacing the pixels that are left out with valid texture."""

from itertools import product

import cv2
import numpy as np

_BLOCK = 256
_BLEND = 12  # pixels
_WORKING_SIDE = 256


def filled(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return a copy in which every invalid pixel is made from valid ones. Some must be valid.

    A large valid rectangle is mirrored outwards, which keeps the texture's scale and contrast.
    So that there is no seam, it fades in from a mirror image of the pixels just across the edge.
    """
    result = pixels.copy()
    source = _valid_rectangle(valid)
    for top, left in product(*(range(0, length, _BLOCK) for length in valid.shape)):
        ys, xs = np.nonzero(~valid[top : top + _BLOCK, left : left + _BLOCK])
        if not len(ys):
            continue
        ys, xs = ys + top, xs + left
        result[ys, xs] = pixels[_mirrored(ys, *source[0]), _mirrored(xs, *source[1])]
        top, left = max(ys.min() - _BLEND, 0), max(xs.min() - _BLEND, 0)
        window = np.s_[top : ys.max() + _BLEND + 1, left : xs.max() + _BLEND + 1]
        if valid[window].any():
            _blend(result, pixels, valid, window, np.stack([ys, xs]))
    return result


def _blend(
    result: np.ndarray,
    pixels: np.ndarray,
    valid: np.ndarray,
    window: tuple[slice, slice],
    places: np.ndarray,
) -> None:
    """Fade the filled pixels at `places` into the valid ones that are near them in `window`."""
    origin = np.array([[window[0].start], [window[1].start]])
    distances, labels = cv2.distanceTransformWithLabels(
        (~valid[window]).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    places = places[:, distances[tuple(places - origin)] < _BLEND]
    local = tuple(places - origin)
    # Labels number the valid pixels from 1, row by row.
    nearest = np.flatnonzero(valid[window])[labels[local] - 1]
    nearest = np.stack(np.unravel_index(nearest, labels.shape)) + origin
    opposite = (2 * nearest - places).clip(0, np.reshape(valid.shape, (2, 1)) - 1)
    opposite = np.where(valid[tuple(opposite)], opposite, nearest)
    weights = (distances[local] / _BLEND).reshape(-1, *[1] * (pixels.ndim - 2))
    blend = weights * result[tuple(places)] + (1 - weights) * pixels[tuple(opposite)]
    result[tuple(places)] = blend.round()


def _mirrored(positions: np.ndarray, start: int, stop: int) -> np.ndarray:
    span = max(stop - start - 1, 0)
    return start + span - np.abs((positions - start) % max(2 * span, 1) - span)


def _valid_rectangle(valid: np.ndarray) -> list[list[int]]:
    """Grow a rectangle from the widest spot; return its rows' and columns' [start, stop]."""
    step = -(-max(valid.shape) // _WORKING_SIDE)
    offset = np.array(np.unravel_index(valid.argmax(), valid.shape)) % step
    coarse = np.pad(valid[offset[0] :: step, offset[1] :: step], 1).view(np.uint8)
    room = cv2.distanceTransform(coarse, cv2.DIST_C, 3)[1:-1, 1:-1]
    seed = offset + step * np.array(np.unravel_index(room.argmax(), room.shape))
    spans = [[int(at), int(at) + 1] for at in seed]
    stride = max(step * int(room.max()) // 2, 1)
    while stride:
        before = [span.copy() for span in spans]
        for axis, mask in enumerate((valid, valid.T)):
            span, across = spans[axis], slice(*spans[1 - axis])
            if mask[(start := max(span[0] - stride, 0)) : span[0], across].all():
                span[0] = start
            if mask[span[1] : (stop := min(span[1] + stride, len(mask))), across].all():
                span[1] = stop
        if spans == before:
            stride //= 2
    return spans
