"""Each specimen's constituents, from what was measured in its micrographs."""

import numpy as np
import pandas as pd

from texture_lightning.data.task import Task
from texture_lightning.evaluation.fractions import specimen_fractions

_IN_SPECIMENS = ("fraction", "low", "high", "more_fields", "mean_intercept", "region_diameter")


def constituent_table(
    micrographs: pd.DataFrame, task: Task, errors: np.ndarray | None, relative_accuracy: float
) -> pd.DataFrame:
    """Return a row for each class of each named specimen.

    Args:
        micrographs: Rows of `predictions.csv`, with their `specimen`.
        task: What was mapped.
        errors: The model's, as `specimen_fractions` takes them.
        relative_accuracy: The wanted half-width of an interval, as a share of its fraction.
    """
    rows = []
    for specimen, own in micrographs[micrographs["specimen"] != ""].groupby("specimen", sort=False):
        read = own[own["error"] == ""]
        areas = read[task.columns("fraction")].to_numpy() * read[["pixels"]].to_numpy(float)
        units = read["unit"].unique()
        for name, area, found in zip(
            task.class_names, areas.T, specimen_fractions(areas, errors), strict=True
        ):
            # Lengths in pixels and in micrometres have no mean.
            weights = area * (len(units) == 1)
            rows.append(
                {
                    "specimen": specimen,
                    "class": name,
                    "fraction": found.value,
                    "low": found.interval[0],
                    "high": found.interval[1],
                    "more_fields": found.more_fields(relative_accuracy),
                    # All the class's length of test line, over all its intercepts.
                    "mean_intercept": 1 / _mean(1 / read[f"mean_intercept_{name}"], weights),
                    "region_diameter": _mean(read[f"region_diameter_{name}"], weights),
                    "unit": units[0] if len(units) == 1 else "",
                    "advice": found.advice(relative_accuracy)
                    if len(read)
                    else "No image was read.",
                    "n_micrographs": len(read),
                    "n_unfamiliar": int(read["unfamiliar"].sum()),
                    "n_errors": len(own) - len(read),
                }
            )
    return pd.DataFrame(rows)


def by_specimen(constituents: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Return the rows of `specimens.csv`: a `constituent_table` with a column for each class."""
    first = constituents[:: task.n_outputs].reset_index(drop=True)
    wide = [
        pd.DataFrame(
            constituents[key].to_numpy().reshape(len(first), -1), columns=task.columns(key)
        )
        for key in _IN_SPECIMENS
    ]
    rest = first[["unit", "n_micrographs", "n_unfamiliar", "n_errors"]]
    return pd.concat([first[["specimen"]], *wide, rest], axis=1)


def _mean(values: pd.Series, weights: np.ndarray) -> float:
    known = values.notna().to_numpy() & (weights > 0)
    return float(np.average(values[known], weights=weights[known])) if known.any() else np.nan
