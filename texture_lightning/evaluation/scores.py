"""From a prediction table to the results table, and to comparisons between its methods."""

from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.data.splitting.groups import LEVELS, Level
from texture_lightning.data.task import Task
from texture_lightning.evaluation.intervals import interval, symmetric_interval
from texture_lightning.evaluation.jackknife import estimates, headline_estimate
from texture_lightning.evaluation.map_scores import one_class_iou
from texture_lightning.evaluation.predictions import (
    RUN_COLUMNS,
    headline_rows,
    headline_unit,
    rows_of,
)

RESULT_COLUMNS = [*RUN_COLUMNS, "unit", "metric", "class", "value", "low", "high", "n", "n_groups"]
_PERMUTATIONS = 1999


def headline_metric(task: Task) -> str:
    """Return the metric that methods are ranked by."""
    return "r2" if task.numeric else "mean_iou" if task.per_pixel else "accuracy"


def score(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Return every metric of every method, for each unit up to the one held out."""
    results = []
    for run, table in predictions.groupby(RUN_COLUMNS, sort=False):
        for unit in LEVELS[LEVELS.index(run[1]) :]:
            rows = rows_of(table, unit, task)
            for (metric, name), found in (estimates(rows, task) if len(rows) else {}).items():
                figures = found.value, *interval(metric, found), found.n, found.n_groups
                results.append((*run, unit, metric, name, *figures))
    return pd.DataFrame(results, columns=RESULT_COLUMNS)


def headlines(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return each method's leading row of one metric, at each level."""
    leading = results["unit"] == results["held_out"].map(headline_unit)
    return results[leading & (results["metric"] == metric)]


def headline_score(predictions: pd.DataFrame, task: Task) -> dict[str, Any]:
    """Return one method's leading row of results at its first level, with the score of `chance`."""
    level, metric = predictions["held_out"].iloc[0], headline_metric(task)
    rows = headline_rows(predictions, task)
    found = headline_estimate(rows, task)
    figures = found.value, *interval(metric, found), chance(rows, task)
    values = dict(zip(("value", "low", "high", "chance"), map(float, figures), strict=True))
    if task.numeric:
        values["mae"] = float(estimates(rows, task)["mae", ""].value)
    return values | {"metric": metric, "held_out": level}


def paired_difference(
    first: pd.DataFrame, second: pd.DataFrame, task: Task
) -> tuple[float, float, float]:
    """Return how far `first` leads `second` on the rows both predicted, and the 95% interval."""
    shared = np.intersect1d(first["id"], second["id"])
    if not len(shared):
        return np.nan, np.nan, np.nan
    one, other = (
        headline_estimate(rows[rows["id"].isin(shared)], task) for rows in (first, second)
    )
    lead = one.value - other.value
    return lead, *symmetric_interval(lead, one.replicates - other.replicates)


def chance(rows: pd.DataFrame, task: Task) -> float:
    """Return the headline score of guessing: the largest class's share, or an R² of 0."""
    if task.per_pixel:
        return one_class_iou(rows, task)
    return 0.0 if task.numeric else float(rows["target"].value_counts(normalize=True).max())


def permutation_p_value(rows: pd.DataFrame, task: Task, held_out: Level) -> float:
    """Return how often labels shuffled among the groups fit the predictions as well as the true.

    Rows of one group that share a label keep sharing one.
    """
    keys = ["id"] if held_out == "tile" else ["group", "target"]
    cells = rows.groupby(keys).ngroup().to_numpy()
    labels = np.empty(cells.max() + 1, float if task.numeric else int)
    labels[cells] = task.encode(rows["target"])
    predicted, sizes = task.encode(rows["prediction"]), np.bincount(cells)
    votes = np.zeros((len(labels), task.n_outputs))
    if task.numeric:
        votes[:, 0] = np.bincount(cells, predicted) / sizes
    else:
        np.add.at(votes, (cells, predicted), 1)

    def fit(assigned: np.ndarray) -> float:
        if task.numeric:
            return -sizes @ (assigned - votes[:, 0]) ** 2
        return votes[np.arange(len(assigned)), assigned].sum()

    rng, observed = np.random.default_rng(0), fit(labels)
    as_good = sum(fit(rng.permutation(labels)) >= observed for _ in range(_PERMUTATIONS))
    return (as_good + 1) / (_PERMUTATIONS + 1)
