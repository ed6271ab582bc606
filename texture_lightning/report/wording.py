"""Findings in plain sentences."""

import pandas as pd

from texture_lightning.data.groups import Level
from texture_lightning.data.task import Task
from texture_lightning.evaluation.scores import chance, permutation_p_value


def chance_sentence(rows: pd.DataFrame, task: Task, level: Level, method: str = "the network") -> str:
    """Say what guessing would score, and how often shuffled labels do as well as `method`."""
    p_value = permutation_p_value(rows, task, level)
    shuffled = f"labels shuffled by {level} fit {method} as well with p = {p_value:.2g}."
    if task.numeric:
        return f"Predicting the mean gives an R² of 0; {shuffled}"
    return f"Chance, the largest class's share, is {chance(rows):.1%}; {shuffled}"
