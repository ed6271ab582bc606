"""Where the saved model goes wrong: by class, by specimen and by micrograph."""

from typing import Any

import numpy as np

from texture_lightning.data.names import natural_key
from texture_lightning.evaluation.predictions import average_micrographs, first_repeat
from texture_lightning.evaluation.scores import headlines
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import error_size, probability, quantity, span, with_interval
from texture_lightning.report.rendering import thumbnail

_MAX_MISTAKES = 6


def by_class(comparison: Comparison) -> list[list[str]]:
    """Return each class's name, recall and precision."""
    results = comparison.results
    own = results[
        (results["method"] == comparison.saved)
        & (results["held_out"] == comparison.score["held_out"])
    ]
    tables = [headlines(own, name).set_index("class") for name in ("recall", "precision")]

    def cell(result: Any, otherwise: str) -> str:
        return otherwise if np.isnan(result["value"]) else with_interval(result)

    return [
        [name, cell(tables[0].loc[name], "not testable"), cell(tables[1].loc[name], "never named")]
        for name in comparison.task.class_names
    ]


def by_specimen(comparison: Comparison) -> list[list[Any]]:
    """Return each specimen's name, micrographs, truth, prediction and score."""
    task, rows = comparison.task, first_repeat(comparison.rows(comparison.saved))
    tested = dict(list(rows.groupby("specimen")))
    predictions = average_micrographs(rows, ["specimen"], task)["prediction"]
    table = []
    for name, own in comparison.images.manifest.groupby("specimen"):
        targets, mine = own["target"], tested.get(name)
        truth = (
            span(targets.min(), targets.max(), task.unit, 4)
            if task.numeric
            else ", ".join(targets.value_counts().index)
        )
        if mine is None:
            cells = ["always in training", ""]
        elif task.numeric:
            error = (mine["prediction"] - mine["target"]).abs().mean()
            cells = [quantity(predictions[name], task), error_size(error, task)]
        else:
            cells = [
                predictions[name],
                f"{(mine['prediction'] == mine['target']).sum()} of {len(mine)}",
            ]
        table += [[name, len(own), truth, *cells]] if name else []
    return sorted(table, key=lambda row: natural_key(row[0]))


def worst_mistakes(comparison: Comparison) -> list[dict[str, str]]:
    """Return the micrographs that it got most wrong."""
    task, images, rows = comparison.task, comparison.images, comparison.rows(comparison.saved)
    truth = task.encode(rows["target"])
    if task.numeric:
        badness = np.abs(task.encode(rows["prediction"]) - truth)
    else:
        probabilities = rows[task.probability_columns].to_numpy()
        badness = probabilities.max(axis=1) - probabilities[np.arange(len(rows)), truth]
    worst = rows.assign(badness=badness)[badness > 0].sort_values("badness", ascending=False)
    return [
        {
            "source": thumbnail(images.image(images.table["micrograph"][row["id"]])),
            "path": row["path"],
            "target": quantity(row["target"], task, 4) if task.numeric else row["target"],
            "prediction": quantity(row["prediction"], task)
            if task.numeric
            else f"{row['prediction']}, {probability(row['p_' + row['prediction']])} likely",
        }
        for _, row in worst.drop_duplicates("path")[:_MAX_MISTAKES].iterrows()
    ]
