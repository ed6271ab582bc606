"""Solving a head directly from features, and calibrating one that was trained."""

from typing import Literal

import numpy as np
import pandas as pd
import torch

from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.folds import inner_folds
from texture_lightning.data.splitting.groups import Level, groups_at
from texture_lightning.data.task import Task
from texture_lightning.descriptors.extraction import Extractor, average_runs, extract_pooled
from texture_lightning.descriptors.parallel import spans
from texture_lightning.evaluation.calibration import familiarity, logit_scale, prediction_margin
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.evaluation.ridge import solve_ridge
from texture_lightning.networks.texture_network import FAMILIAR_AXES, Head

ClassWeighting = Literal["balanced", "none"]
_MAX_ROWS = 3000
_SCALE_FLOOR = 0.02


def head_rows(tiles: pd.DataFrame) -> np.ndarray:
    """Number the rows that a head is solved on: tiles, or runs of them where they are too many.

    The head is linear, so a run's mean features give its mean output.
    """
    micrographs = tiles.groupby("micrograph")
    runs = max(1, _MAX_ROWS // micrographs.ngroups) if len(tiles) > _MAX_ROWS else len(tiles)
    run = micrographs.cumcount() * runs // micrographs["tile"].transform("size")
    return tiles.groupby(["micrograph", run]).ngroup().to_numpy()


def class_weights(labels: np.ndarray, task: Task, weighting: ClassWeighting) -> np.ndarray:
    """Return each class's weight in the loss."""
    if weighting == "none":
        return np.ones(task.n_outputs)
    return len(labels) / task.n_outputs / np.bincount(labels, minlength=task.n_outputs).clip(1)


def fit_head(
    head: Head,
    extractor: Extractor,
    data: LabelledImages,
    weighting: ClassWeighting,
    with_familiarity: bool = True,
) -> Level:
    """Solve `head` on the training tiles, and return the level that it is calibrated on."""
    ids = data.split.ids("train")
    tiles = data.images.table.iloc[ids]
    numbers = head_rows(tiles)
    features = extract_pooled(data.images, extractor, ids, numbers)
    rows = tiles.iloc[np.unique(numbers, return_index=True)[1]]
    level = solve_head(head, features, rows, data.task, data.split.test_level, weighting)
    if with_familiarity:
        learn_familiar(head, features, rows, level)
    return level


@torch.no_grad()
def raw_outputs(head: Head, features: np.ndarray) -> torch.Tensor:
    """Return `head.raw` of tiles' features, a few at a time since standardising copies them."""
    chunks = (features[span] for span in spans(len(features), _MAX_ROWS))
    return torch.cat([head.raw(torch.tensor(rows, device=head.centre.device)) for rows in chunks])


def head_outputs(head: Head, features: np.ndarray, task: Task) -> Outputs:
    """Apply a head to tiles' features."""
    values = head.calibrated(raw_outputs(head, features)).cpu().numpy()
    return Outputs(values, not task.numeric, head.margin.item())


def solve_head(
    head: Head,
    features: np.ndarray,
    rows: pd.DataFrame,
    task: Task,
    level: Level,
    weighting: ClassWeighting,
) -> Level:
    """Fit and calibrate `head` on training rows, and return the level of its inner folds."""
    folds, level = inner_folds(rows, level)
    centre, deviation = features.mean(axis=0), features.std(axis=0)
    # Without a floor, a channel that is all but dead in training would dominate when it fires.
    scale = deviation + _SCALE_FLOOR * np.median(deviation) + 1e-8
    encoded = task.encode(rows["target"])
    if task.numeric:
        offset, spread = encoded.mean(), encoded.std() or 1
        targets, weights = (encoded[:, None] - offset) / spread, np.ones(len(rows))
    else:
        targets = np.eye(task.n_outputs)[encoded]
        weights = class_weights(encoded, task, weighting)[encoded]
    ridge = solve_ridge((features - centre) / scale, targets, weights, folds)
    head.assign(centre=centre, scale=scale, weight=ridge.weight, bias=ridge.bias)
    if task.numeric:
        head.assign(target_centre=offset, target_scale=spread)
    calibrate(head, ridge.held_out, rows, task, level)
    if not task.numeric:
        # With the calibration inside the weights, fine-tuning starts from sensible logits.
        factor = head.target_scale.item()
        head.assign(weight=ridge.weight * factor, bias=ridge.bias * factor, target_scale=1)
    return level


def calibrate(head: Head, raw: np.ndarray, rows: pd.DataFrame, task: Task, level: Level) -> None:
    """Set the logits' scale, or a number's margin, from raw outputs for held-out rows."""
    if level != "tile":
        raw = average_runs(raw, rows["micrograph"].to_numpy())
        rows = rows.drop_duplicates("micrograph")
    encoded = task.encode(rows["target"])
    if task.numeric:
        errors = raw[:, 0] * head.target_scale.item() + head.target_centre.item() - encoded
        head.assign(margin=prediction_margin(errors, groups_at(rows, level)))
    else:
        head.assign(target_scale=logit_scale(raw, encoded))


def learn_familiar(head: Head, features: np.ndarray, rows: pd.DataFrame, level: Level) -> None:
    """Note what these rows' micrographs look like, to flag those that don't."""
    means = average_runs(features, rows["micrograph"].to_numpy())
    standardised = head.standardise(torch.tensor(means, device=head.centre.device)).cpu().numpy()
    micrographs = rows.drop_duplicates("micrograph")
    folds, _ = inner_folds(micrographs, "micrograph" if level == "tile" else level)
    found = familiarity(standardised, folds, FAMILIAR_AXES)
    head.assign(familiar_centre=found.centre, familiar_axes=found.axes, familiar_limit=found.limit)
