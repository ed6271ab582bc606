"""A batch that a model was applied to."""

from dataclasses import dataclass

import pandas as pd

from texture_lightning.data.task import Task
from texture_lightning.evaluation.decisions import Criterion
from texture_lightning.evaluation.wrong_accepts import Trial


@dataclass(frozen=True)
class Batch:
    """What `predict` found.

    Args:
        micrographs: The rows of `predictions.csv`, with each one's `specimen`.
        specimens: Those of `specimens.csv`; none if no specimen is named.
        task: What was predicted.
        model: The model's name.
        known_error: How it did on held-out data, in words.
        skilled: Whether that is good enough to decide on.
        notes: What limits the trust in these answers.
        criterion: What is acceptable, if a decision was asked for.
        trials: The same decision on the model's held-out data, by the largest unit first.
    """

    micrographs: pd.DataFrame
    specimens: pd.DataFrame
    task: Task
    model: str
    known_error: list[str]
    skilled: bool
    notes: list[str]
    criterion: Criterion | None
    trials: list[Trial]

    @property
    def loose(self) -> pd.DataFrame:
        """The micrographs of no named specimen, each of which is judged alone."""
        return self.micrographs[self.micrographs["specimen"] == ""]
