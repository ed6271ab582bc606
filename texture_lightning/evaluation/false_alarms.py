"""A reference model's scores: how much good material it flags, and how much of each other class."""

import numpy as np
import pandas as pd

from texture_lightning.data.task import Task
from texture_lightning.evaluation.intervals import interval
from texture_lightning.evaluation.jackknife import Estimate
from texture_lightning.evaluation.predictions import RUN_COLUMNS
from texture_lightning.evaluation.scores import RESULT_COLUMNS


def score_reference(rows: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Return the results table of a prediction table's micrographs: `false_alarms`, `caught`."""
    good, results = rows["target"] == task.class_names[0], []
    shares = [("false_alarms", "", rows[good])] if good.any() else []
    shares += [("caught", name, own) for name, own in rows[~good].groupby("target")]
    for metric, name, own in shares:
        groups = own.groupby("group")["unfamiliar"].agg(["sum", "size"])
        without_each = groups.sum() - groups
        replicates = (without_each["sum"] / without_each["size"]).to_numpy(np.float64)
        found = Estimate(own["unfamiliar"].mean(), replicates, len(own), len(groups))
        figures = found.value, *interval(metric, found), found.n, found.n_groups
        results.append((*own[RUN_COLUMNS].iloc[0], "micrograph", metric, name, *figures))
    return pd.DataFrame(results, columns=RESULT_COLUMNS)
