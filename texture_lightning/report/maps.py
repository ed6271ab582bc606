"""Pictures of a prediction, drawn over its micrograph."""

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from texture_lightning.data.task import Task
from texture_lightning.report.figures import colours, label

_MAX_SIDE = 1000
Corners = list[tuple[int, int]]


def tile_map(
    image: np.ndarray, corners: Corners, side: int, values: np.ndarray, task: Task
) -> Figure:
    """Tint each tile by its class, with each class's area share, or by its value."""
    if task.numeric:
        figure, axes = _micrograph(image, "Value of each tile")
        grid, extent = _mosaic(task.decode(values)[:, :, None], corners, side)
        figure.colorbar(axes.imshow(grid, extent=extent, alpha=0.45, interpolation="nearest"))
        return figure
    figure, axes = _micrograph(image, "Class of each tile, and share of the tiled area")
    labels, palette = values.argmax(axis=1), colours(task.n_outputs)
    grid, extent = _mosaic(labels[:, None, None], corners, side)
    axes.imshow(palette[grid], extent=extent, alpha=0.35, interpolation="nearest")
    shares = np.bincount(labels, minlength=task.n_outputs) / len(labels)
    keys = [
        Patch(color=colour, label=f"{share:.0%} {label(name)}")
        for name, share, colour in zip(task.class_names, shares, palette, strict=True)
    ]
    axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def evidence_map(
    image: np.ndarray, corners: Corners, side: int, evidence: np.ndarray, claim: str
) -> Figure:
    """Show in red what speaks for `claim`, and in blue what speaks against it."""
    figure, axes = _micrograph(image, f"Evidence for {label(claim)} (red) and against (blue)")
    grid, extent = _mosaic(evidence, corners, side)
    grid = cv2.GaussianBlur(grid, (0, 0), 1)
    grid = (grid / (np.quantile(np.abs(grid), 0.98) or 1)).clip(-1, 1)
    tint = np.where(grid[..., None] > 0, (0.9, 0.1, 0.1), (0.1, 0.3, 0.9))
    axes.imshow(np.dstack([tint, 0.6 * np.abs(grid)]), extent=extent, interpolation="bilinear")
    return figure


def _micrograph(image: np.ndarray, title: str) -> tuple[Figure, Axes]:
    height, width = image.shape[:2]
    factor = min(1, _MAX_SIDE / max(height, width))
    size = max(1, round(width * factor)), max(1, round(height * factor))
    figure = Figure((8, 8))
    axes = figure.add_subplot(title=title, xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[])
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    axes.imshow(small, "gray", vmin=0, vmax=255, extent=(0, width, height, 0))
    return figure, axes


def _mosaic(
    patches: np.ndarray, corners: Corners, side: int
) -> tuple[np.ndarray, tuple[int, int, int, int]]:
    """Join one (height, width) patch a tile into a grid, and say where it lies on the image."""
    (top, left), (bottom, right) = corners[0], corners[-1]
    rows = patches.reshape((bottom - top) // side + 1, -1, *patches.shape[1:])
    grid = np.concatenate([np.concatenate(row, axis=1) for row in rows])
    return grid, (left, right + side, bottom + side, top)
