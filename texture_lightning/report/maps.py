"""Pictures of a prediction, drawn over its micrograph."""

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.task import Task
from texture_lightning.methods.mixtures import OUTSIDE, area_shares
from texture_lightning.report.class_maps import class_colours, mask_and_map
from texture_lightning.report.figures import label
from texture_lightning.report.rendering import shrink

_MAX_SIDE = 1000
Corners = np.ndarray  # (tiles, 2): top and left


def value_map(
    image: np.ndarray, corners: Corners, side: int, values: np.ndarray, task: Task
) -> Figure:
    """Tint each tile by the number that is predicted for it."""
    grid = _mosaic(values[:, None, None], corners, side, image.shape)
    figure, axes = _micrograph(image, "Value of each tile")
    extent = 0, image.shape[1], image.shape[0], 0
    figure.colorbar(axes.imshow(task.decode(grid[..., 0]), extent=extent, alpha=0.45))
    return figure


def share_map(image: np.ndarray, classes: np.ndarray, task: Task) -> Figure:
    """Tint an image by its `class_map`, with each class's share of the area."""
    figure, axes = _micrograph(image, "Classes, and their shares of the area")
    tint = np.dstack([class_colours(task)[classes] / 255, 0.35 * (classes != OUTSIDE)])
    axes.imshow(tint, extent=(0, image.shape[1], image.shape[0], 0))
    shares = zip(task.class_names, area_shares(classes, task.n_outputs), strict=True)
    keys = _keys([f"{share:.0%} {label(name)}" for name, share in shares], task)
    axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def evidence_map(
    image: np.ndarray, corners: Corners, side: int, evidence: np.ndarray, claim: str
) -> Figure:
    """Show in red what speaks for `claim`, and in blue what speaks against it."""
    figure, axes = _micrograph(image, f"Evidence for {label(claim)} (red) and against (blue)")
    smooth = np.stack([cv2.GaussianBlur(own, (0, 0), 1) for own in evidence])
    grid = np.nan_to_num(_mosaic(smooth[..., None], corners, side, image.shape)[..., 0])
    extent = 0, image.shape[1], image.shape[0], 0
    grid = (grid / (np.quantile(np.abs(grid), 0.98) or 1)).clip(-1, 1)
    tint = np.where(grid[..., None] > 0, (0.9, 0.1, 0.1), (0.1, 0.3, 0.9))
    axes.imshow(np.dstack([tint, 0.6 * np.abs(grid)]), extent=extent, interpolation="bilinear")
    return figure


def _micrograph(image: np.ndarray, title: str) -> tuple[Figure, Axes]:
    height, width = image.shape[:2]
    figure = Figure((8, 8))
    axes = figure.add_subplot(title=title, xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[])
    axes.imshow(shrink(image, _MAX_SIDE), "gray", vmin=0, vmax=255, extent=(0, width, height, 0))
    return figure, axes


def _mosaic(patches: np.ndarray, corners: Corners, side: int, shape: tuple[int, ...]) -> np.ndarray:
    """Lay (tiles, height, width, channels) patches on the image. Where none lies, it is NaN."""
    factor = min(1, _MAX_SIDE / max(shape[:2]))
    rows, columns, cell = (max(1, round(length * factor)) for length in (*shape[:2], side))
    total = np.zeros((rows + cell, columns + cell, patches.shape[3]), np.float32)
    count = np.zeros_like(total[..., :1])
    for patch, (top, left) in zip(patches, (corners * factor).round().astype(int), strict=True):
        own = np.s_[top : top + cell, left : left + cell]
        picks = np.arange(cell) * len(patch) // cell
        total[own] += patch[picks][:, picks]
        count[own] += 1
    return (total / np.where(count, count, np.nan))[:rows, :columns]


def maps_beside_masks(images: ImageSet, maps: dict[int, np.ndarray], task: Task) -> Figure:
    """Show each micrograph of `maps` as it is, under its mask, and under its map."""
    figure = Figure((12, 3.2 * len(maps)), layout="constrained")
    grid = figure.subplots(len(maps), 3, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for row, (micrograph, classes) in zip(grid, maps.items(), strict=True):
        pictures = mask_and_map(images, micrograph, classes, task, _MAX_SIDE)
        titles = label(images.manifest["path"][micrograph]), "Mask", "Map"
        for axes, picture, title in zip(row, pictures, titles, strict=True):
            axes.imshow(picture)
            axes.set_title(title)
    keys = _keys([f" {label(name)}" for name in task.class_names], task)
    figure.legend(handles=keys, loc="outside lower center", ncols=6, frameon=False)
    return figure


def _keys(names: list[str], task: Task) -> list[Patch]:
    pairs = zip(names, class_colours(task) / 255, strict=True)
    return [Patch(color=colour, label=name) for name, colour in pairs]
