"""The linear head of a network, with and without the pixel size."""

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
from texture_lightning.evaluation.linear_head import Rows, Views, solve_linear_head
from texture_lightning.hardware import autocast

ClassWeighting = Literal["balanced", "none"]


class Head(nn.Module):
    """Standardises features and maps them to logits, or to a number on the modelled scale.

    Attributes:
        linear: The map for a tile of unknown pixel size, which is also the one that trains.
        by_size: The map for a known one.
        centre: Feature means.
        scale: Feature deviations.
        target_centre: The mean of a numeric target, so that training sees unit-sized values.
        target_scale: Its deviation. For classes, the factor that calibrates the logits.
        margin: Half the width of a number's 95% prediction interval, under `linear`.
    """

    centre: Tensor
    scale: Tensor
    target_centre: Tensor
    target_scale: Tensor
    margin: Tensor

    def __init__(self, width: int, task: Task) -> None:
        super().__init__()
        self.linear, self.task = nn.Linear(width, task.n_outputs), task
        self.by_size = _BySize(width, task.n_outputs)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        for name, value in (("target_centre", 0.0), ("target_scale", 1.0), ("margin", torch.nan)):
            self.register_buffer(name, torch.tensor(value))

    def raw(self, features: Tensor, pixel_sizes: Tensor | None = None) -> Tensor:
        """Return what the loss sees: uncalibrated logits, or a standardised number.

        Args:
            features: (n, width).
            pixel_sizes: (n,) micrometres a pixel, NaN where unknown.
        """
        with autocast(features.device, "32-true"):
            standard = (features - self.centre) / self.scale
            if pixel_sizes is None:
                return self.linear(standard)
            sized = self.by_size(standard, pixel_sizes)
            return torch.where(sized.isnan(), self.linear(standard), sized)

    def calibrated(self, raw: Tensor) -> Tensor:
        """Turn the result of `raw` into calibrated logits, or a number on the modelled scale."""
        return raw * self.target_scale + self.target_centre

    def forward(self, features: Tensor, pixel_sizes: Tensor | None = None) -> Tensor:
        return self.calibrated(self.raw(features, pixel_sizes))

    def margins(self, pixel_sizes: np.ndarray) -> np.ndarray:
        """Return half the width of a number's 95% interval, for tiles of these pixel sizes."""
        sized = np.isfinite(pixel_sizes + self.by_size.sizes[1].item())
        return np.where(sized, self.by_size.margin.item(), self.margin.item())

    def solve(
        self,
        features: np.ndarray,
        rows: pd.DataFrame,
        level: Level,
        weighting: ClassWeighting,
        views: Views | None = None,
        for_unknown_sizes: bool = True,
    ) -> Level:
        """Fit and calibrate on training rows, and return the level of the inner folds.

        Args:
            features: (rows, width).
            rows: Their tile table, with a `pixel_size` if there are `views`.
            level: What the test holds out.
            weighting: Of the classes.
            views: Degraded views of some of the rows' tiles.
            for_unknown_sizes: False saves a second solve where every tile's size will be known.
        """
        task, (folds, level) = self.task, inner_folds(rows, level)
        targets, weights, spread = task.encode(rows["target"]), np.ones(len(rows)), 1.0
        if task.numeric:
            offset, spread = targets.mean(), targets.std() or 1
            targets = (targets - offset) / spread
            assign(self, target_centre=offset, target_scale=spread)
        else:
            weights = class_weights(targets, task, weighting)[targets]
        units = np.arange(len(rows)) if level == "tile" else rows["micrograph"].to_numpy()
        unknown = np.full(len(rows), np.nan)
        sizes = rows["pixel_size"].to_numpy() if views else unknown
        known = Rows(features, targets, weights, sizes, units, groups_at(rows, level), folds)
        kind = len(task.class_names), task.ordered
        solved = solve_linear_head(known, views, *kind)
        parts = {name: getattr(solved, name) for name, _ in self.by_size.named_buffers()}
        assign(self.by_size, **parts | {"margin": solved.margin * spread})
        if for_unknown_sizes and solved.sizes.high > solved.sizes.low:
            solved = solve_linear_head(known._replace(pixel_sizes=unknown), views, *kind)
        assign(self, centre=solved.centre, scale=solved.scale, margin=solved.margin * spread)
        assign(self.linear, weight=solved.weight, bias=solved.bias)
        return level

    def calibrate(self, raw: np.ndarray, rows: pd.DataFrame, level: Level) -> None:
        """Set the logits' scale, or a number's margin, from raw outputs for held-out rows."""
        if level != "tile":
            raw, rows = average_tiles(raw, rows), rows.drop_duplicates("micrograph")
        encoded = self.task.encode(rows["target"])
        if self.task.numeric:
            errors = raw[:, 0] * self.target_scale.item() + self.target_centre.item() - encoded
            assign(self, margin=prediction_margin(errors, groups_at(rows, level)))
        else:
            assign(self, target_scale=logit_scale(raw, encoded))


class _BySize(nn.Module):
    """Applies a `LinearHead`, whose fields its buffers are. Without a size, it gives NaN."""

    sizes: Tensor
    weight: Tensor
    weight_slope: Tensor
    bias: Tensor
    bias_slope: Tensor
    margin: Tensor

    def __init__(self, width: int, n: int) -> None:
        super().__init__()
        shapes = {"sizes": (3,), "weight": (n, width), "weight_slope": (n, width)}
        for name, shape in (shapes | {"bias": (n,), "bias_slope": (n, 3), "margin": ()}).items():
            self.register_buffer(name, torch.full(shape, torch.nan))

    def forward(self, standard: Tensor, pixel_sizes: Tensor) -> Tensor:
        low, median, high = self.sizes
        s = pixel_sizes.log()[:, None] - median
        t = s.maximum(low - median).minimum(high - median)
        sloped = t * (standard @ self.weight_slope.T)
        terms = torch.cat([s, t, t * (2 * s - t)], dim=1)
        return standard @ self.weight.T + self.bias + sloped + terms @ self.bias_slope.T


@torch.no_grad()
def assign(module: nn.Module, **values: object) -> None:
    """Overwrite a module's own parameters and buffers."""
    for name, value in values.items():
        getattr(module, name).copy_(torch.as_tensor(value, dtype=torch.float32))


def class_weights(labels: np.ndarray, task: Task, weighting: ClassWeighting) -> np.ndarray:
    """Return each class's weight in the loss."""
    if weighting == "none":
        return np.ones(task.n_outputs)
    return len(labels) / task.n_outputs / np.bincount(labels, minlength=task.n_outputs).clip(1)
