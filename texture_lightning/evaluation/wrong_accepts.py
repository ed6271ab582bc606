"""How the rule of `decisions` would have done on the data that a model was tested on."""

from dataclasses import dataclass

import pandas as pd

from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.task import Task
from texture_lightning.evaluation.decisions import (
    ACCEPT,
    DECISIONS,
    Criterion,
    decide_micrographs,
    decide_specimens,
)
from texture_lightning.evaluation.intervals import clopper_pearson
from texture_lightning.evaluation.predictions import first_repeat, headline_rows, headline_unit
from texture_lightning.evaluation.specimens import interval_around, specimen_table


@dataclass(frozen=True)
class Trial:
    """The decisions on held-out specimens, micrographs or tiles.

    Attributes:
        unit: Which of those is counted.
        good: How many that truly meet the criterion got each decision.
        bad: The same for those that don't. A specimen is bad if any of its micrographs is.
        bad_groups: The independent specimens or fields of view among the bad.
    """

    unit: Level
    good: dict[str, int]
    bad: dict[str, int]
    bad_groups: int

    @property
    def wrong_accepts(self) -> tuple[float, float, float] | None:
        """The share of the bad that was accepted, with its 95% interval, if any was bad."""
        if not self.bad_groups:
            return None
        share = self.bad[ACCEPT] / sum(self.bad.values())
        return share, *clopper_pearson(share, self.bad_groups)


def held_out_rows(predictions: pd.DataFrame, task: Task) -> dict[str, list]:
    """Return what `try_criterion` needs of one method's prediction table, as plain columns."""
    doubt = ["low", "high"] if task.numeric else task.probability_columns
    columns = ["specimen", "group", "target", "prediction", *doubt]
    return first_repeat(headline_rows(predictions, task))[columns].to_dict("list")


def try_criterion(
    held_out: dict[str, list], level: Level, criterion: Criterion, margin: float, skilled: bool
) -> list[Trial]:
    """Decide on `held_out_rows`, and on their specimens if `level` says those were held out.

    Every image counts as familiar, which can only add to the accepts. Numbers keep the intervals
    that they were given when held out; those of a method that gave none get the saved `margin`.
    """
    task, rows = criterion.task, pd.DataFrame(held_out).assign(error="", unfamiliar=False)
    if task.numeric and rows["low"].isna().all():
        rows["low"], rows["high"] = interval_around(rows["prediction"], margin, task)
    rows = decide_micrographs(rows, criterion, skilled)
    rows["good"] = criterion.met_by(rows["target"])
    trials = [_count(rows, headline_unit(level))]
    if level == "specimen":
        specimens = decide_specimens(specimen_table(rows, task), rows, criterion, skilled)
        truth = rows.groupby("specimen").agg({"good": "all", "group": "first"})
        trials.insert(0, _count(specimens.join(truth, on="specimen"), "specimen"))
    return trials


def _count(rows: pd.DataFrame, unit: Level) -> Trial:
    good, bad = (
        {name: int((rows["decision"][own] == name).sum()) for name in DECISIONS}
        for own in (rows["good"], ~rows["good"])
    )
    return Trial(unit, good, bad, rows["group"][~rows["good"]].nunique())
