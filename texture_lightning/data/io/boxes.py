"""Upright boxes as rows of left, top, right and bottom, the last two exclusive."""

import cv2
import numpy as np

NO_BOXES = np.empty((0, 4), int)
# Boxes as shares of an image's width and height, in plain values that a checkpoint can hold.
RelativeBoxes = tuple[tuple[float, ...], ...]

_MAX_MERGED_GROWTH = 1.3


def component_boxes(mask: np.ndarray) -> np.ndarray:
    """Return the box around each connected part of a mask."""
    outlines, links = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return NO_BOXES
    # Thousands of calls to `boundingRect` would each hand the interpreter to another reader.
    points = np.concatenate(outlines)[:, 0].astype(int)
    starts = np.cumsum([0, *map(len, outlines[:-1])])
    corners = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts) + 1
    return np.hstack(corners)[links[0, :, 3] < 0]


def bounding_box(mask: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns that hold all of a mask, which must not be empty."""
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def areas(boxes: np.ndarray) -> np.ndarray:
    """Return each box's area."""
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def intersections(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return the area that `box` shares with each of `boxes`."""
    return areas(np.hstack([np.maximum(box, boxes)[:, :2], np.minimum(box, boxes)[:, 2:]]))


def enclosing(boxes: np.ndarray) -> np.ndarray:
    """Return the one box around all of `boxes`."""
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def padded(boxes: np.ndarray, margin: int) -> np.ndarray:
    """Move every side outwards."""
    return boxes + margin * np.array([-1, -1, 1, 1])


def merged(boxes: np.ndarray) -> np.ndarray:
    """Join boxes that overlap, where the box around both takes in little else."""
    kept = boxes[:0]
    for box in boxes[np.argsort(-areas(boxes), kind="stable")]:
        for number, shared in enumerate(intersections(box, kept)):
            both = np.stack([box, kept[number]])
            if shared and areas(enclosing(both)) <= _MAX_MERGED_GROWTH * areas(both).sum():
                kept[number] = enclosing(both)
                break
        else:
            kept = np.vstack([kept, box])
    return kept


def clear_boxes(mask: np.ndarray, boxes: np.ndarray) -> None:
    """Set a mask to False inside the boxes."""
    for left, top, right, bottom in boxes.clip(0):
        mask[top:bottom, left:right] = False


def to_relative(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Turn pixels into shares of an image's width and height."""
    return (boxes / np.tile(shape[1::-1], 2)).clip(0, 1)


def to_pixels(boxes: RelativeBoxes, shape: tuple[int, ...]) -> np.ndarray:
    """Turn shares of an image's width and height into pixels."""
    return (np.reshape(boxes, (-1, 4)) * np.tile(shape[1::-1], 2)).round().astype(int)
