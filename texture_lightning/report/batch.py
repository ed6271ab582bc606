"""A batch that a model was applied to."""

from dataclasses import dataclass
from typing import Any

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
        score: Its score on held-out data, if that is known.
        notes: What limits the trust in these answers.
        criterion: What is acceptable, if a decision was asked for.
        trials: The same decision on the model's held-out data, by the largest unit first.
    """

    micrographs: pd.DataFrame
    specimens: pd.DataFrame
    task: Task
    model: str
    score: dict[str, Any] | None
    notes: list[str]
    criterion: Criterion | None
    trials: list[Trial]

    @property
    def loose(self) -> pd.DataFrame:
        """The micrographs of no named specimen, each of which is judged alone."""
        return self.micrographs[self.micrographs["specimen"] == ""]
