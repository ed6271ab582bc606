"""Each metric on all the rows, and again without each group in turn."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from texture_lightning.data.task import Task

# Beyond this many groups, they are dropped in blocks. The variance is still estimated fairly.
_MAX_BLOCKS = 100


class Estimate(NamedTuple):
    """A metric's value, its leave-one-out values, and the rows and groups it rests on."""

    value: float
    replicates: np.ndarray
    n: int
    n_groups: int


def estimates(rows: pd.DataFrame, task: Task) -> dict[tuple[str, str], Estimate]:
    """Return every metric by (name, class), pooled within each repeat and averaged over repeats."""
    return _estimates(rows, task, None)


def headline_estimate(rows: pd.DataFrame, task: Task) -> Estimate:
    """Return the estimate of the headline metric, without the cost of the others."""
    (found,) = _estimates(rows, task, 1).values()
    return found


def _estimates(
    rows: pd.DataFrame, task: Task, count: int | None
) -> dict[tuple[str, str], Estimate]:
    """Compute the first `count` metrics, or all. Each kind of task yields its headline first."""
    blocks = pd.factorize(rows["group"], sort=True)[0] % _MAX_BLOCKS
    n_blocks = blocks.max() + 1
    metrics = _numeric_metrics if task.numeric else _class_metrics
    metrics = _map_metrics if task.per_pixel else metrics
    repeats = rows.groupby("repeat").indices.values()
    groups = rows["group"].to_numpy()
    series: dict[tuple[str, str], list[np.ndarray]] = {}
    counted: dict[tuple[str, str], list[np.ndarray]] = {}
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a mean of nothing is rightly NaN
        for own in repeats:
            each = metrics(rows.iloc[own], blocks[own], n_blocks, task)
            for key, values, mask in islice(each, count):
                series.setdefault(key, []).append(values)
                counted.setdefault(key, []).append(own[mask])
        found = {}
        for key, runs in series.items():
            values, used = np.nanmean(runs, axis=0), np.concatenate(counted[key])
            # Repeats look at the same rows again, so they add nothing to n.
            n = round(len(used) / len(runs))
            n_groups = round(np.mean([len(np.unique(groups[own])) for own in counted[key]]))
            found[key] = Estimate(values[0], values[1:][np.unique(blocks[used])], n, n_groups)
    return found


_Metrics = Iterator[tuple[tuple[str, str], np.ndarray, np.ndarray]]


def _all_then_without_each(
    blocks: np.ndarray,
    n_blocks: int,
    cells: np.ndarray | int = 0,
    n_cells: int = 1,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Sum `weights` by cell: over all rows first, then without each block."""
    sums = np.bincount(blocks * n_cells + cells, weights, n_blocks * n_cells).reshape(n_blocks, -1)
    return np.vstack([sums.sum(axis=0), sums.sum(axis=0) - sums])


def _numeric_metrics(rows: pd.DataFrame, blocks: np.ndarray, n_blocks: int, task: Task) -> _Metrics:
    def total(weights: np.ndarray | None) -> np.ndarray:
        return _all_then_without_each(blocks, n_blocks, weights=weights)[:, 0]

    def r2(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        centred = truth - truth.mean()
        spread = total(centred**2) - total(centred) ** 2 / count
        spread[spread <= 1e-12 * np.square(truth).sum()] = np.nan
        return 1 - total((truth - predicted) ** 2) / spread

    count, everything = total(None), np.ones(len(rows), bool)
    yield ("r2", ""), r2(task.encode(rows["target"]), task.encode(rows["prediction"])), everything
    if task.log_target:
        yield ("r2_linear", ""), r2(*rows[["target", "prediction"]].to_numpy(float).T), everything
    yield ("mae", ""), total((rows["target"] - rows["prediction"]).abs()) / count, everything


def _class_metrics(rows: pd.DataFrame, blocks: np.ndarray, n_blocks: int, task: Task) -> _Metrics:
    k = task.n_outputs
    truth, predicted = task.encode(rows["target"]), task.encode(rows["prediction"])
    confusion = _all_then_without_each(blocks, n_blocks, truth * k + predicted, k * k)
    confusion = confusion.reshape(-1, k, k)
    right, actual, named = confusion.diagonal(0, 1, 2), confusion.sum(2), confusion.sum(1)
    # Means run over the classes that were tested: one that wasn't has no recall.
    f1 = np.where(actual > 0, 2 * right / (actual + named), np.nan)
    everything = np.ones(len(rows), bool)
    yield ("accuracy", ""), right.sum(1) / actual.sum(1), everything
    yield ("balanced_accuracy", ""), np.nanmean(right / actual, axis=1), everything
    yield ("macro_f1", ""), np.nanmean(f1, axis=1), everything
    probabilities = rows[task.probability_columns].to_numpy()
    areas = [_auroc(probabilities[:, c], truth == c, blocks, n_blocks) for c in np.unique(truth)]
    yield ("auroc", ""), np.nanmean(areas, axis=0), everything
    for c, name in enumerate(task.class_names):
        yield ("precision", name), right[:, c] / named[:, c], predicted == c
        yield ("recall", name), right[:, c] / actual[:, c], truth == c


def _map_metrics(rows: pd.DataFrame, blocks: np.ndarray, n_blocks: int, task: Task) -> _Metrics:
    def mean(values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        known = values.notna().to_numpy()
        total, count = (
            _all_then_without_each(blocks, n_blocks, weights=own)[:, 0]
            for own in (values.fillna(0).to_numpy(), known.astype(float))
        )
        return total / np.where(count > 0, count, np.nan), known

    ious = [mean(rows[column]) for column in task.columns("iou")]
    errors = rows[task.columns("error")].abs()
    yield ("mean_iou", ""), np.nanmean([iou for iou, _ in ious], axis=0), np.ones(len(rows), bool)
    yield ("pixel_accuracy", ""), *mean(rows["pixel_accuracy"])
    yield ("fraction_error", ""), *mean(errors.mean(axis=1))
    for name, iou, column in zip(task.class_names, ious, errors, strict=True):
        yield ("iou", name), *iou
        yield ("fraction_error", name), *mean(errors[column])


def _auroc(scores: np.ndarray, own: np.ndarray, blocks: np.ndarray, n_blocks: int) -> np.ndarray:
    """Mann and Whitney's U over pairs, less the pairs that each block takes part in."""
    positive, negative = scores[own], scores[~own]
    credit = np.empty(len(scores))
    credit[own] = _beaten(positive, negative)
    credit[~own] = len(positive) - _beaten(negative, positive)
    # A pair within one block is otherwise taken away twice. The offset keeps blocks apart.
    ranked = np.unique(scores, return_inverse=True)[1] + blocks * len(scores)
    earlier = np.searchsorted(np.sort(blocks[~own]), blocks[own])
    inside = np.bincount(blocks[own], _beaten(ranked[own], ranked[~own]) - earlier, n_blocks)
    lost = np.bincount(blocks, credit, n_blocks) - inside
    sizes = _all_then_without_each(blocks, n_blocks, own.astype(int), 2)
    pairs = sizes.prod(axis=1)
    return (credit[own].sum() - np.append(0, lost)) / np.where(pairs > 0, pairs, np.nan)


def _beaten(scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Count the rivals below each score, with a half for each tie."""
    rivals = np.sort(rivals)
    return (rivals.searchsorted(scores, "left") + rivals.searchsorted(scores, "right")) / 2
