"""Labels that the other micrographs speak against."""

import numpy as np
import pandas as pd

from texture_lightning.data.splitting.groups import UNKNOWN, groups_at
from texture_lightning.data.task import Task
from texture_lightning.evaluation.ridge import ridge_path

_FOLDS, _PENALTY, _MIN_SPECIMENS = 20, 1.0, 3
# A doubt of 1: another class leads by this much, or a number is this many deviations off.
_CLEAR_LEAD, _CLEAR_ERROR = 0.3, 3
_MAD_TO_DEVIATION = 1.4826
# Below this share of the way from guessing to perfect, the labels don't follow the texture.
_MIN_SKILL = 0.2


def label_doubts(points: np.ndarray, rows: pd.DataFrame, task: Task) -> pd.DataFrame | None:
    """Predict each label from the other specimens, and say how strongly that contradicts it.

    Args:
        points: Each micrograph's features.
        rows: Its `target`, `specimen` and `field`.
        task: The kind of label.

    Returns:
        `suggested_label`, and `label_doubt`, which is over 1 where the label is probably wrong.
        None if the features don't predict the labels, and so can't speak against one.
    """
    truth, folds = task.encode(rows["target"]), _groups(rows, task) % _FOLDS
    if len(set(folds)) < _MIN_SPECIMENS:
        return None
    targets = truth[:, None] if task.numeric else np.eye(task.n_outputs)[truth]
    # Unweighted, the doubts would fall on small classes that resemble a large one.
    weights = np.ones(len(rows)) if task.numeric else np.bincount(truth)[truth] ** -0.5
    (ridge,) = ridge_path(points.astype(float), targets, weights, folds, [_PENALTY])
    if task.numeric:
        predicted = ridge.held_out[:, 0]
        error, spread = np.abs(predicted - truth), np.abs(truth - truth.mean())
        skill = 1 - error.mean() / spread.mean()
        doubt = error / (_CLEAR_ERROR * _MAD_TO_DEVIATION * np.median(error))
    else:
        predicted, own = ridge.held_out.argmax(axis=1), targets > 0
        recall = pd.Series(predicted == truth).groupby(truth).mean().mean()
        skill = (recall - 1 / task.n_outputs) / (1 - 1 / task.n_outputs)
        rival = np.where(own, -np.inf, ridge.held_out).max(axis=1)
        doubt = (rival - ridge.held_out[own]) / _CLEAR_LEAD
    if skill < _MIN_SKILL:
        return None
    return pd.DataFrame(
        {"suggested_label": task.decode(predicted), "label_doubt": doubt}, rows.index
    )


def _groups(rows: pd.DataFrame, task: Task) -> np.ndarray:
    """Hold out specimens, since one may be mislabelled whole, or fields where they are too few."""
    specimens, fields = groups_at(rows, "specimen"), groups_at(rows, "micrograph")
    kinds = np.zeros(len(rows)) if task.numeric else rows["target"].to_numpy()
    known = pd.Series(specimens).where(specimens != UNKNOWN)
    spare = known.notna() & (known.groupby(kinds).transform("nunique") >= _MIN_SPECIMENS)
    return pd.factorize(np.where(spare, specimens, len(rows) + fields))[0]
