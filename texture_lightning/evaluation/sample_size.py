"""What more specimens would do to a score's interval."""

import pandas as pd

from texture_lightning.data.task import Task
from texture_lightning.evaluation.intervals import interval
from texture_lightning.evaluation.jackknife import headline_estimate
from texture_lightning.evaluation.scores import headline_metric


def projected_interval(rows: pd.DataFrame, task: Task, factor: int) -> tuple[float, float]:
    """Return the headline's interval with `factor` times the groups, all scoring as these do."""
    metric = headline_metric(task)
    copies = (rows.assign(group=rows["group"] * factor + copy) for copy in range(factor))
    return interval(metric, headline_estimate(pd.concat(copies, ignore_index=True), task))
