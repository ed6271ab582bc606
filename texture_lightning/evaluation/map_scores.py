"""A map against its mask, as columns of the prediction table."""

import numpy as np
import pandas as pd

from texture_lightning.data.task import Task

_MIN_WHOLE_SHARE = 0.9


def is_whole(labelled_share: np.ndarray) -> np.ndarray:
    """Tell whole masks from strokes, which aren't drawn in proportion to the classes' areas."""
    return labelled_share >= _MIN_WHOLE_SHARE


def compare_with_masks(confusions: np.ndarray, task: Task) -> pd.DataFrame:
    """Return a row for each image's `Outputs.confusions`.

    Its columns are `labelled` (the mask's share of the valid area), `pixel_accuracy`, and for each
    class `true_` (its share of the labels), `iou_` (NaN if the mask lacks it) and `error_` (the
    mapped less the true fraction; NaN unless the mask is whole).
    """
    counts = confusions[:, 1:].astype(float)
    right, true, mapped = counts.diagonal(0, 1, 2), counts.sum(axis=2), counts.sum(axis=1)
    total = true.sum(axis=1, keepdims=True)
    labelled = total[:, 0] / confusions.sum(axis=(1, 2))
    by_class = {
        "true": true / total,
        "iou": right / np.where(true > 0, true + mapped - right, np.nan),
        "error": np.where(is_whole(labelled)[:, None], (mapped - true) / total, np.nan),
    }
    table = pd.DataFrame({"labelled": labelled, "pixel_accuracy": right.sum(axis=1) / total[:, 0]})
    parts = (pd.DataFrame(values, columns=task.columns(name)) for name, values in by_class.items())
    return pd.concat([table, *parts], axis=1)


def one_class_iou(rows: pd.DataFrame, task: Task) -> float:
    """Return the best mean IoU that calling every pixel one class would get on these rows."""
    shares = rows[task.columns("true")]
    by_class = shares.where(shares > 0).mean()
    return float(by_class.max() / by_class.count())
