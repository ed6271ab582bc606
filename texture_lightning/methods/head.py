"""The linear head of a network: solving it in closed form, and calibrating it."""

from typing import Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from texture_lightning.data.averaging import average_tiles
from texture_lightning.data.splitting.folds import inner_folds
from texture_lightning.data.splitting.groups import Level, groups_at
from texture_lightning.data.task import Task
from texture_lightning.evaluation.calibration import logit_scale, prediction_margin
from texture_lightning.evaluation.ridge import solve_ridge
from texture_lightning.hardware import autocast

ClassWeighting = Literal["balanced", "none"]
_SCALE_FLOOR = 0.02


class Head(nn.Module):
    """Standardises features and maps them to logits, or to a number on the modelled scale.

    Attributes:
        centre: Feature means.
        scale: Feature deviations.
        target_centre: The mean of a numeric target, so that training sees unit-sized values.
        target_scale: Its deviation. For classes, the factor that calibrates the logits.
        margin: Half the width of a number's 95% prediction interval.
    """

    centre: Tensor
    scale: Tensor
    target_centre: Tensor
    target_scale: Tensor
    margin: Tensor

    def __init__(self, width: int, task: Task) -> None:
        super().__init__()
        self.linear, self.task = nn.Linear(width, task.n_outputs), task
        buffers = {
            "centre": torch.zeros(width),
            "scale": torch.ones(width),
            "target_centre": torch.tensor(0.0),
            "target_scale": torch.tensor(1.0),
            "margin": torch.tensor(torch.nan),
        }
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def raw(self, features: Tensor) -> Tensor:
        """Return what the loss sees: uncalibrated logits, or a standardised number."""
        with autocast(features.device, "32-true"):
            return self.linear((features - self.centre) / self.scale)

    def calibrated(self, raw: Tensor) -> Tensor:
        """Turn the result of `raw` into calibrated logits, or a number on the modelled scale."""
        return raw * self.target_scale + self.target_centre

    def forward(self, features: Tensor) -> Tensor:
        return self.calibrated(self.raw(features))

    @torch.no_grad()
    def assign(self, **values: object) -> None:
        """Overwrite parameters and buffers, named as in the state dict without `linear.`."""
        for name, value in values.items():
            owner = self.linear if name in ("weight", "bias") else self
            getattr(owner, name).copy_(torch.as_tensor(value, dtype=torch.float32))

    def solve(
        self, features: np.ndarray, rows: pd.DataFrame, level: Level, weighting: ClassWeighting
    ) -> Level:
        """Fit and calibrate on training rows, and return the level of the inner folds."""
        task = self.task
        folds, level = inner_folds(rows, level)
        centre, scale = features.mean(axis=0), feature_scale(features)
        encoded = task.encode(rows["target"])
        if task.numeric:
            offset, spread = encoded.mean(), encoded.std() or 1
            targets, weights = (encoded[:, None] - offset) / spread, np.ones(len(rows))
            self.assign(target_centre=offset, target_scale=spread)
        else:
            targets = np.eye(task.n_outputs)[encoded]
            weights = class_weights(encoded, task, weighting)[encoded]
        ridge = solve_ridge((features - centre) / scale, targets, weights, folds)
        self.assign(centre=centre, scale=scale, weight=ridge.weight, bias=ridge.bias)
        self.calibrate(ridge.held_out, rows, level)
        if not task.numeric:
            # With the calibration inside the weights, fine-tuning starts from sensible logits.
            factor = self.target_scale.item()
            self.assign(weight=ridge.weight * factor, bias=ridge.bias * factor, target_scale=1)
        return level

    def calibrate(self, raw: np.ndarray, rows: pd.DataFrame, level: Level) -> None:
        """Set the logits' scale, or a number's margin, from raw outputs for held-out rows."""
        if level != "tile":
            raw, rows = average_tiles(raw, rows), rows.drop_duplicates("micrograph")
        encoded = self.task.encode(rows["target"])
        if self.task.numeric:
            errors = raw[:, 0] * self.target_scale.item() + self.target_centre.item() - encoded
            self.assign(margin=prediction_margin(errors, groups_at(rows, level)))
        else:
            self.assign(target_scale=logit_scale(raw, encoded))


def feature_scale(features: np.ndarray) -> np.ndarray:
    """Return what each column is divided by: its deviation, and a little more."""
    deviation = features.std(axis=0)
    # Without a floor, a channel that is all but dead in training would dominate when it fires.
    return deviation + _SCALE_FLOOR * np.median(deviation) + 1e-8


def class_weights(labels: np.ndarray, task: Task, weighting: ClassWeighting) -> np.ndarray:
    """Return each class's weight in the loss."""
    if weighting == "none":
        return np.ones(task.n_outputs)
    return len(labels) / task.n_outputs / np.bincount(labels, minlength=task.n_outputs).clip(1)
