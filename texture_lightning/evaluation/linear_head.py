"""The default head, solved from features, pixel sizes and degraded views.

At any one pixel size it is linear in the features, so a micrograph's outputs are the mean of its
tiles'.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from texture_lightning.evaluation.calibration import (
    centred_ranks,
    log_loss,
    logit_scale,
    ordered_logits,
    prediction_margin,
)
from texture_lightning.evaluation.ridge import Ridge, ridge_path

_PENALTIES = 10 ** np.arange(-1.5, 1.1, 0.5)
# What all the views weigh, against all the rows.
_VIEW_WEIGHT = 0.1
_SCALE_FLOOR = 0.02


class Rows(NamedTuple):
    """What a head is solved on: tiles, or means of tiles of one micrograph.

    Attributes:
        features: (n, width).
        targets: Class indices, or numbers on the modelled scale.
        weights: In the loss.
        pixel_sizes: NaN where unknown.
        units: Rows that share a number here are averaged before they are scored.
        groups: The independent groups, such as specimens.
        folds: The inner folds, each of whole groups.
    """

    features: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    pixel_sizes: np.ndarray
    units: np.ndarray
    groups: np.ndarray
    folds: np.ndarray


class Views(NamedTuple):
    """Degraded views of some training tiles.

    Attributes:
        features: (m, width), of the views.
        originals: (m, width), of the tiles that they were made from.
        zooms: How much each view magnifies its tile.
        rows: The row that each tile is part of, whose fold, weight and pixel size its view takes.
    """

    features: np.ndarray
    originals: np.ndarray
    zooms: np.ndarray
    rows: np.ndarray


class SizeRange(NamedTuple):
    """The least, median and greatest log pixel size in training; NaN if none was known."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, pixel_sizes: np.ndarray) -> "SizeRange":
        """Measure the known ones of `pixel_sizes`."""
        return cls(*pd.Series(np.log(pixel_sizes)).quantile([0, 0.5, 1]))

    def terms(self, pixel_sizes: np.ndarray, zooms: np.ndarray | float = 1) -> np.ndarray:
        """Return (n, 3): s, the log pixel size less the median; t, s kept in range; and s^2.

        Outside the range, s^2 goes on as a straight line. An unknown size counts as the median.
        """
        s = np.nan_to_num(np.log(pixel_sizes) - self.median) - np.log(zooms)
        t = s.clip(*np.nan_to_num([self.low - self.median, self.high - self.median]))
        return np.column_stack([s, t, t * (2 * s - t)]).astype(np.float32)


@dataclass(frozen=True)
class LinearHead:
    """The map from features and pixel sizes to calibrated logits, or to a modelled number.

    Attributes:
        centre: (width,) feature means.
        scale: (width,) feature deviations.
        sizes: The pixel sizes that it was solved on.
        weight: (outputs, width), at the median pixel size.
        weight_slope: (outputs, width), how `weight` changes with t of `SizeRange.terms`.
        bias: (outputs,), at the median pixel size.
        bias_slope: (outputs, 3), how `bias` changes with each of `SizeRange.terms`.
        margin: Half the width of a number's 95% prediction interval.
    """

    centre: np.ndarray
    scale: np.ndarray
    sizes: SizeRange
    weight: np.ndarray
    weight_slope: np.ndarray
    bias: np.ndarray
    bias_slope: np.ndarray
    margin: float = np.nan


def solve_linear_head(
    rows: Rows, views: Views | None = None, n_classes: int = 0, ordered: bool = False
) -> LinearHead:
    """Fit a head by ridge regression, and calibrate it on the inner folds.

    Args:
        rows: The training data.
        views: The head is asked to give each the output of its tile. They also show what zoom does
            to the features, so without them pixel sizes aren't used.
        n_classes: 0 for a numeric target.
        ordered: Whether the class indices are an order.
    """
    centre, scale = rows.features.mean(axis=0), feature_scale(rows.features)
    sizes = SizeRange.of(rows.pixel_sizes if views else np.full(1, np.nan))

    def inputs(features: np.ndarray, terms: np.ndarray) -> np.ndarray:
        x = (features - centre) / scale
        return np.hstack([x, terms[:, 1:2] * x]) if sizes.high > sizes.low else x

    terms = sizes.terms(rows.pixel_sizes)
    x, weights, folds = inputs(rows.features, terms), rows.weights, rows.folds
    response = np.zeros((3, x.shape[1]), x.dtype)
    if views:
        before, after = terms[views.rows], sizes.terms(rows.pixel_sizes[views.rows], views.zooms)
        changes = inputs(views.features, after) - inputs(views.originals, before)
        # The pixel size gets no weight of its own, which could learn the magnification that a
        # class was imaged at. It only takes back what zooming is seen to do to the features.
        response[::2] = np.linalg.pinv((after - before)[:, ::2]) @ changes
        x = np.vstack([x - terms @ response, changes - (after - before) @ response])
        shares = weights[views.rows] / weights[views.rows].sum()
        weights = np.concatenate([weights, _VIEW_WEIGHT * weights.sum() * shares])
        folds = np.concatenate([folds, folds[views.rows]])

    path = ridge_path(x, _encoded(rows.targets, n_classes, ordered), weights, folds, _PENALTIES)
    weight, bias, margin = _calibrated(path, rows, n_classes, ordered)
    width = len(centre)
    slope = weight[:, width:] if weight.shape[1] > width else np.zeros_like(weight)
    return LinearHead(
        centre, scale, sizes, weight[:, :width], slope, bias, -weight @ response.T, margin
    )


def feature_scale(features: np.ndarray) -> np.ndarray:
    """Return what each column is divided by: its deviation, and a little more."""
    deviation = features.std(axis=0)
    # Without a floor, a channel that is all but dead in training would dominate when it fires.
    return deviation + _SCALE_FLOOR * np.median(deviation) + 1e-8


def _encoded(targets: np.ndarray, n_classes: int, ordered: bool) -> np.ndarray:
    if not n_classes:
        return targets[:, None]
    codes = np.eye(n_classes)
    return (np.column_stack([codes, centred_ranks(n_classes)]) if ordered else codes)[targets]


def _calibrated(
    path: list[Ridge], rows: Rows, n_classes: int, ordered: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the weight, bias and margin that the path's held-out outputs speak for."""
    _, first = np.unique(rows.units, return_index=True)
    targets, groups = rows.targets[first], rows.groups[first]
    weights = np.bincount(rows.units, rows.weights)[rows.units[first]]
    path = [
        replace(ridge, held_out=pd.DataFrame(ridge.held_out).groupby(rows.units).mean().to_numpy())
        for ridge in path
    ]

    def number(column: int, values: np.ndarray) -> tuple[np.ndarray, ...]:
        errors = [np.square(ridge.held_out[:, column] - values) for ridge in path]
        losses = np.log(np.average(errors, 1, weights) + 1e-300) / 2
        return _blend(path, [column], losses, groups)

    if not n_classes:
        weight, bias, held_out = number(0, targets)
        return weight, bias, prediction_margin(held_out[:, 0] - targets, groups)
    # Squared error would favour timid scores, whose size calibration corrects anyway.
    scores = [ridge.held_out[:, :n_classes] for ridge in path]
    losses = np.average(
        [log_loss(s * logit_scale(s, targets), targets) for s in scores], 1, weights
    )
    weight, bias, held_out = _blend(path, list(range(n_classes)), losses, groups)
    if not ordered:
        factor = logit_scale(held_out, targets)
        return factor * weight, factor * bias, np.nan
    rank_weight, rank_bias, ranks = number(n_classes, centred_ranks(n_classes)[targets])
    matrix, offset = ordered_logits(np.hstack([held_out, ranks]), targets)
    weight, bias = np.vstack([weight, rank_weight]), np.concatenate([bias, rank_bias])
    return matrix @ weight, matrix @ bias + offset, np.nan


def _blend(
    path: list[Ridge], columns: list[int], losses: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Average some outputs' weight, bias and held-out values over the penalties.

    Each counts by its held-out likelihood, a group being one observation. Few groups can't tell
    penalties apart, and picking the best would follow their noise.
    """
    shares = softmax(-len(np.unique(groups)) * losses)
    parts = [(r.weight[columns], r.bias[columns], r.held_out[:, columns]) for r in path]
    return tuple(np.tensordot(shares, part, 1) for part in zip(*parts, strict=True))
