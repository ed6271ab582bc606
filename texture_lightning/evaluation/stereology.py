"""The size of each constituent in a class map: mean intercept length, and its regions' size."""

import numpy as np
import pandas as pd
from skimage.measure import label
from skimage.morphology import erosion

from texture_lightning.data.io.bit_depth import strips

_DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)


def measure_constituents(
    classes: np.ndarray,
    n_classes: int,
    valid: np.ndarray | None = None,
    pixel_size: float | None = None,
) -> pd.DataFrame:
    """Measure each class of a map. It takes about 8 bytes a pixel, however many classes there are.

    Args:
        classes: (height, width) class indices.
        n_classes: How many classes there are, whether or not the map shows them.
        valid: False where a pixel isn't specimen. None means that all are.
        pixel_size: In micrometres. With None or NaN, lengths are in pixels.

    Returns:
        A row for each class. What the map can't tell is NaN.

        - `area`: What the class covers.
        - `mean_intercept`: Twice its share of a test line over the boundaries crossed per unit
          length, in four directions. The edge of the valid area is no boundary.
        - `median_region_diameter`: Half of its area is in 8-connected regions of at least this
          equivalent diameter. Unlike a mean over regions, it isn't ruled by a map's specks. It is
          given if most of the area is in regions that are seen whole.
        - `cut_share`: The share of its area that is in regions that the edge cuts.
        - `unit`: "um" or "px". Areas are in its square.
    """
    valid = np.ones(classes.shape, bool) if valid is None else valid.astype(bool, copy=False)
    edge = valid & ~erosion(valid, np.ones((3, 3), bool), mode="constant", cval=0)
    table = pd.DataFrame([_regions((classes == k) & valid, edge) for k in range(n_classes)])
    table.insert(1, "mean_intercept", _mean_intercepts(classes, n_classes, valid))
    if pixel_size is None or np.isnan(pixel_size):
        return table.assign(unit="px")
    table[["mean_intercept", "median_region_diameter"]] *= pixel_size
    table["area"] *= pixel_size**2
    return table.assign(unit="um")


def _mean_intercepts(classes: np.ndarray, n_classes: int, valid: np.ndarray) -> np.ndarray:
    height, width = classes.shape
    # Per direction and class: the ends of all steps between valid pixels, and of those that cross.
    ends, crossings = np.zeros((2, len(_DIRECTIONS), n_classes))
    for index, (down, across) in enumerate(_DIRECTIONS):
        left, right = max(-across, 0), max(across, 0)
        start = np.s_[: height - down, left : width - right]
        stop = np.s_[down:, right : width - left]
        for rows in strips(height, width):
            seen = valid[start][rows] & valid[stop][rows]
            first, second = classes[start][rows][seen], classes[stop][rows][seen]
            crosses = first != second
            for side in first, second:
                ends[index] += np.bincount(side, minlength=n_classes)
                crossings[index] += np.bincount(side[crosses], minlength=n_classes)
    per_length = (crossings / np.hypot(*np.transpose(_DIRECTIONS))[:, None]).sum(0)
    return ends.sum(0) / np.where(per_length > 0, per_length, np.nan)


def _regions(member: np.ndarray, edge: np.ndarray) -> dict[str, float]:
    labels, count = label(member, connectivity=2, return_num=True)
    areas, is_cut = np.zeros(count + 1, np.int64), np.zeros(count + 1, bool)
    # `regionprops` would make an object of every speck.
    for rows in strips(*member.shape):
        areas += np.bincount(labels[rows][member[rows]], minlength=count + 1)
        is_cut[labels[rows][edge[rows]]] = True
    areas, is_cut = areas[1:], is_cut[1:]
    area = float(areas.sum())
    cut_share, median = areas[is_cut].sum() / area if count else np.nan, np.nan
    if cut_share < 0.5:
        areas.sort()
        median = areas[np.searchsorted(areas.cumsum(), area / 2)]
    return {
        "area": area,
        "median_region_diameter": np.sqrt(4 * median / np.pi),
        "cut_share": cut_share,
    }
