"""Synthetic micrographs: Voronoi diagrams of two point processes that differ slightly."""

from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial import Voronoi

from texture_lightning.console import progress
from texture_lightning.data.cache import FOLDER_VARIABLE, cache_folder
from texture_lightning.data.manifest import absolute, make_manifest
from texture_lightning.errors import InputError
from texture_lightning.files import atomic_path

CLASSES = ("A", "B")
_UNIFORM_POINTS = {"A": 100, "B": 105}
_NORMAL_POINTS = 100
_NORMAL_FRAME = 3.0
_JPEG_QUALITY = 95


def list_voronoi(
    root: Path | None,
    case: Literal[1, 2],
    images_per_class: int = 1000,
    shift: float = 0.05,
    size: int = 224,
    seed: int = 0,
) -> pd.DataFrame:
    """List the images of one case, rendering those that aren't on disk yet.

    Args:
        root: Where the images are kept, in a subfolder named by the other arguments. None is
            the cache folder.
        case: 1 is 100 against 105 uniform points. 2 is a standard normal against an even
            mixture of two that are shifted left and right.
        images_per_class: How many images each class has.
        shift: Case 2's shift, in standard deviations.
        size: Width and height in pixels.
        seed: Decides, with its class and index, what an image shows.
    """
    if case not in (1, 2):
        raise InputError(f"There is no Voronoi case {case!r}. Set --data.case to 1 or 2.")
    limits = {"images_per_class": (images_per_class, 1), "size": (size, 1), "seed": (seed, 0)}
    for name, (value, least) in (limits | {"shift": (shift, 0)}).items():
        if not least <= value < np.inf:
            raise InputError(f"Voronoi {name} is {value}. Set --data.{name} to {least} or more.")

    process = "case1" if case == 1 else f"case2-shift{float(shift)}"
    folder = absolute(cache_folder() / "voronoi" if root is None else root)
    folder /= f"{process}-n{images_per_class}-size{size}-seed{seed}"
    images = {
        folder / name / f"{index:04}.jpg": (name, index)
        for name in CLASSES
        for index in range(images_per_class)
    }
    try:
        # Each file is atomic and a pure function of its name, so processes may race for it.
        for file in progress([f for f in images if not f.exists()], "Drawing Voronoi images"):
            name, index = images[file]
            pixels = render(sample_points(case, name, index, shift, seed), size)
            with atomic_path(file) as scratch:
                Image.fromarray(pixels).save(scratch, "JPEG", quality=_JPEG_QUALITY)
    except OSError as error:
        raise InputError(
            f"Can't write Voronoi images to {folder}: {error.strerror}. Free some space, or "
            f"choose another folder with --data.root or {FOLDER_VARIABLE}."
        ) from error
    return make_manifest(list(images), folder, [name for name, _ in images.values()])


def sample_points(case: int, name: str, index: int, shift: float, seed: int) -> np.ndarray:
    """Return one image's `(x, y)` points, scaled so that the frame is the unit square."""
    random = np.random.default_rng([seed, CLASSES.index(name), index])
    if case == 1:
        return random.random((_UNIFORM_POINTS[name], 2))
    points = random.standard_normal((_NORMAL_POINTS, 2))
    if name == "B":
        points[:, 0] += random.choice([-shift, shift], len(points))
    return (points + _NORMAL_FRAME) / (2 * _NORMAL_FRAME)


def render(points: np.ndarray, size: int) -> np.ndarray:
    """Draw the unit square's part of a Voronoi diagram: white cells, black one-pixel edges.

    A pixel's brightness is its centre's distance from the nearest edge, up to one pixel. That
    anti-aliases the edges and gives them the same weight at every angle.
    """
    edges = _edges(points) * size - 0.5
    extent = np.abs(edges[:, 1] - edges[:, 0])
    steep = extent[:, 1] > extent[:, 0]
    distance = np.minimum(
        _distance_to_shallow(edges[~steep], size),
        _distance_to_shallow(edges[steep][..., ::-1], size).T,
    )
    return np.rint(255 * distance).astype(np.uint8)


def _edges(points: np.ndarray) -> np.ndarray:
    """Return the cell edges as `(edge, end, xy)`."""
    # Four distant points close the unbounded cells, well outside the frame.
    far = 10 * (1 + np.abs(points).max()) * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
    diagram = Voronoi(np.vstack([points, far]))
    between_points = (diagram.ridge_points < len(points)).all(axis=1)
    return diagram.vertices[np.array(diagram.ridge_vertices)[between_points]]


def _distance_to_shallow(edges: np.ndarray, size: int) -> np.ndarray:
    """Return each pixel's distance, up to 1, from edges no steeper than 45 degrees."""
    first = np.ceil(edges[..., 0].min(axis=1) - 1).clip(0, size).astype(int)
    stop = np.ceil(edges[..., 0].max(axis=1) + 1).clip(0, size).astype(int)
    widths = stop - first
    x = np.arange(widths.sum()) + np.repeat(first - widths.cumsum() + widths, widths)
    x0, y0 = np.repeat(edges[:, 0], widths, axis=0).T
    dx, dy = np.repeat(edges[:, 1] - edges[:, 0], widths, axis=0).T
    # In each column, only the three pixels nearest to the line can be within 1 of it.
    y = np.rint(y0 + (x - x0) * dy / dx).astype(int) + np.array([[-1], [0], [1]])
    along = (((x - x0) * dx + (y - y0) * dy) / (dx**2 + dy**2)).clip(0, 1)
    near = np.hypot(x - x0 - along * dx, y - y0 - along * dy)
    inside = (y >= 0) & (y < size)
    distance = np.ones(size * size)
    np.minimum.at(distance, (y * size + x)[inside], near[inside])
    return distance.reshape(size, size)
