"""One prediction for each specimen, from the predictions for its micrographs."""

import numpy as np
import pandas as pd

from texture_lightning.data.task import Task
from texture_lightning.evaluation.predictions import average_micrographs


def interval_around(
    predictions: pd.Series, margin: float | np.ndarray, task: Task
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of predicted numbers' intervals, for a margin on the modelled scale."""
    centres = task.encode(predictions)
    return task.decode(centres - margin), task.decode(centres + margin)


def specimen_table(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Return the rows of `specimens.csv`. A specimen with no readable image gets no prediction."""
    named = predictions[predictions["specimen"] != ""]
    read = named[named["error"] == ""]
    groups = read.groupby("specimen")
    if task.reference:
        table = groups["novelty"].agg(novelty="mean", spread="std")
    else:
        table = _specimen_predictions(read, task)
    table = table.reindex(pd.Index(named["specimen"].unique(), name="specimen"))
    counts = {
        "n_micrographs": groups.size(),
        "n_unfamiliar": groups["unfamiliar"].sum(),
        "n_errors": (named["error"] != "").groupby(named["specimen"]).sum(),
    }
    for name, count in counts.items():
        table[name] = count.reindex(table.index, fill_value=0)
    return table.reset_index()


def _specimen_predictions(read: pd.DataFrame, task: Task) -> pd.DataFrame:
    table, groups = average_micrographs(read, ["specimen"], task), read.groupby("specimen")
    if task.numeric:
        # A specimen's micrographs share most of their error, so their mean gets no narrower margin.
        margins = pd.Series(task.encode(read["high"]) - task.encode(read["prediction"]), read.index)
        margin = margins.groupby(read["specimen"]).mean()[table.index].to_numpy()
        table["low"], table["high"] = interval_around(table["prediction"], margin, task)
        table["spread"] = groups["prediction"].std()
    else:
        predicted = read["specimen"].map(table["prediction"])
        probability = read[task.probability_columns].to_numpy()[
            np.arange(len(read)), task.encode(predicted)
        ]
        table["spread"] = pd.Series(probability, read.index).groupby(read["specimen"]).std()
        table["agreement"] = (read["prediction"] == predicted).groupby(read["specimen"]).mean()
    return table
