"""One verdict for each specimen, from the predictions for its micrographs."""

import numpy as np
import pandas as pd

from texture_lightning.data.task import Task
from texture_lightning.evaluation.predictions import average_micrographs


def specimen_table(predictions: pd.DataFrame, task: Task, margin: float) -> pd.DataFrame:
    """Return the rows of `specimens.csv`. A specimen with no readable image gets no verdict."""
    named = predictions[predictions["specimen"] != ""]
    read = named[named["error"] == ""]
    # A specimen's micrographs share most of their error, so their mean gets no narrower margin.
    table = average_micrographs(read, ["specimen"], task, margin)
    groups = read.groupby("specimen")
    if task.numeric:
        table["spread"] = groups["prediction"].std()
    else:
        verdict = read["specimen"].map(table["prediction"])
        belief = read[task.probability_columns].to_numpy()[
            np.arange(len(read)), task.encode(verdict)
        ]
        table["spread"] = pd.Series(belief, read.index).groupby(read["specimen"]).std()
        table["agreement"] = (read["prediction"] == verdict).groupby(read["specimen"]).mean()
    table = table.reindex(pd.Index(named["specimen"].unique(), name="specimen"))
    counts = {
        "n_micrographs": groups.size(),
        "n_unfamiliar": groups["unfamiliar"].sum(),
        "n_errors": (named["error"] != "").groupby(named["specimen"]).sum(),
    }
    for name, count in counts.items():
        table[name] = count.reindex(table.index, fill_value=0)
    return table.reset_index()
