"""Accept, reject or undecided: one rule for new batches and for held-out specimens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from texture_lightning.data.names import normalize_name, some_of
from texture_lightning.data.task import Task
from texture_lightning.errors import InputError

ACCEPT, UNDECIDED, REJECT = DECISIONS = "accept", "undecided", "reject"
# A class is decided on once it is twice as likely as not.
_MIN_PROBABILITY = 2 / 3
# Some good images are always unfamiliar or misjudged, so a specimen with many may have a few.
_MAX_ODD_SHARE = 0.2
_NEARLY_PERFECT = {"accuracy": 0.2, "r2": 0.1}

Limits = str | Sequence[float | None] | None


@dataclass(frozen=True)
class Criterion:
    """What is acceptable: some `classes`, or a number from `low` to `high`.

    To a reference model, whatever is familiar is acceptable.
    """

    task: Task
    classes: tuple[str, ...] = ()
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def parse(cls, task: Task, accept: str | Sequence[str] | None, limits: Limits) -> Self | None:
        """Read `--accept` and `--limits`. Without either there is nothing to decide."""
        if task.reference and (accept, limits) != (None, None):
            names = map(normalize_name, ("familiar", *task.class_names))
            if limits is not None or normalize_name("".join(accept or "")) not in names:
                raise InputError("A reference model has no classes. Use --accept familiar alone.")
            return cls(task)
        if task.per_pixel and (accept, limits) != (None, None):
            raise InputError("The model maps constituents. Drop --accept and --limits.")
        if task.numeric and accept is not None:
            raise InputError("The model predicts a number. Use --limits LOW,HIGH, not --accept.")
        if not task.numeric and limits is not None:
            raise InputError(
                f"The model predicts classes. Use --accept, not --limits, with any of "
                f"{some_of(task.class_names)}."
            )
        if limits is not None:
            return cls(task, (), *_parse_limits(limits))
        return None if accept is None else cls(task, _parse_classes(accept, task))

    def met_by(self, values: pd.Series) -> pd.Series:
        """Mark the classes or numbers that are acceptable."""
        if self.task.numeric:
            return values.between(self.low, self.high)
        return values.isin(self.classes)

    def predicted_good(self, rows: pd.DataFrame) -> pd.Series:
        """Mark the rows whose prediction is acceptable. A reference model predicts nothing else."""
        if self.task.reference:
            return pd.Series(True, rows.index)
        return self.met_by(rows["prediction"])

    def probability(self, rows: pd.DataFrame) -> pd.Series:
        """Return how likely each row is to be of an acceptable class."""
        return rows[[f"p_{name}" for name in self.classes]].sum(axis=1)

    def doubts(self, rows: pd.DataFrame) -> dict[str, pd.Series]:
        """Mark, under each reason, the rows whose prediction is too unsure to act on."""
        if self.task.reference:
            return {}
        if self.task.numeric:
            within = self.met_by(rows["low"]) & self.met_by(rows["high"])
            beyond = (rows["high"] < self.low) | (rows["low"] > self.high)
            return {
                "the model gives no interval": rows["low"].isna(),
                "the interval crosses a limit": ~(within | beyond),
            }
        good = self.probability(rows)
        sure = good.where(self.met_by(rows["prediction"]), 1 - good)
        return {"the model isn't sure enough": sure < _MIN_PROBABILITY}


def beat_chance(score: dict[str, Any] | None) -> bool:
    """Tell whether a `headline_score` is clearly above chance, or else nearly perfect."""
    if not score or not score["value"] > score["chance"]:
        return False
    # A test of few specimens has an interval that reaches chance even if all were right.
    return score["low"] > score["chance"] or nearly_perfect(score)


def nearly_perfect(score: dict[str, Any]) -> bool:
    """Tell whether a model makes at most a fifth of guessing's errors, or has an R² of 0.9."""
    return 1 - score["value"] <= _NEARLY_PERFECT[score["metric"]] * (1 - score["chance"])


def decide_micrographs(rows: pd.DataFrame, criterion: Criterion, skilled: bool) -> pd.DataFrame:
    """Add `decision`, and the `reason` for an undecided one, to rows of `predictions.csv`.

    Args:
        rows: With the prediction, `unfamiliar` and `error`.
        criterion: What is acceptable.
        skilled: Whether the model beat chance. If not, it decides nothing.
    """
    doubts = {
        "the image can't be used": rows["error"] != "",
        "the image is unfamiliar": rows["unfamiliar"].fillna(False),
    }
    return _decide(rows, criterion, skilled, doubts)


def decide_specimens(
    specimens: pd.DataFrame, micrographs: pd.DataFrame, criterion: Criterion, skilled: bool
) -> pd.DataFrame:
    """Do the same for a `specimen_table`, given its rows from `decide_micrographs`."""

    def share(marked: pd.Series) -> pd.Series:
        shares = marked.astype(float).groupby(micrographs["specimen"]).mean()
        return specimens["specimen"].map(shares)

    unread, good = micrographs["error"] != "", criterion.predicted_good(specimens)
    said_good = criterion.predicted_good(micrographs)
    dissent = share(~said_good & ~unread).where(good, share(said_good & ~unread))
    # A mean can hide one bad place in a specimen.
    overruled = good & (share(micrographs["decision"] == REJECT) > 0)
    unknown = share(unread | micrographs["unfamiliar"].fillna(False))
    doubts = {
        "too many of its images can't be used": share(unread) > _MAX_ODD_SHARE,
        "too many of its images are unfamiliar": unknown > _MAX_ODD_SHARE,
        "its images disagree": (dissent > _MAX_ODD_SHARE) | overruled,
    }
    return _decide(specimens, criterion, skilled, doubts)


def _decide(
    rows: pd.DataFrame, criterion: Criterion, skilled: bool, doubts: dict[str, pd.Series]
) -> pd.DataFrame:
    unproven = {"the model isn't shown to beat chance": pd.Series(not skilled, rows.index)}
    doubts = unproven | doubts | criterion.doubts(rows)
    reason = np.select([own.to_numpy(bool) for own in doubts.values()], list(doubts), "")
    decision = np.where(criterion.predicted_good(rows), ACCEPT, REJECT)
    return rows.assign(decision=np.where(reason == "", decision, UNDECIDED), reason=reason)


def _parse_classes(accept: str | Sequence[str], task: Task) -> tuple[str, ...]:
    known = {normalize_name(name): name for name in task.class_names}
    if isinstance(accept, str):
        accept = [accept] if normalize_name(accept) in known else accept.split(",")
    for name in accept or [""]:
        if normalize_name(name) not in known:
            raise InputError(f"--accept names {name!r}. Choose from {some_of(task.class_names)}.")
    chosen = tuple(dict.fromkeys(known[normalize_name(name)] for name in accept))
    if len(chosen) == len(known):
        raise InputError("--accept names every class, so nothing could be rejected. Drop one.")
    return chosen


def _parse_limits(limits: str | Sequence[float | None]) -> tuple[float, float]:
    ends = [end.strip() or None for end in limits.split(",")] if isinstance(limits, str) else limits
    try:
        low, high = (
            open_end if end is None else float(end)
            for end, open_end in zip(ends, (-np.inf, np.inf), strict=True)
        )
    except ValueError:
        low = high = np.nan
    if not (low < high and np.isfinite([low, high]).any()):
        raise InputError(
            f"--limits is {limits!r}. Give LOW,HIGH with decimal points and the lower first, such "
            "as 2.5,8. Leave one side empty if it has no limit."
        )
    return low, high
