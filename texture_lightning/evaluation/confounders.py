"""Things other than the texture that go with the label."""

import numpy as np
import pandas as pd
from scipy import stats

from texture_lightning.data.io.survey import SURVEYED_COLUMNS
from texture_lightning.data.manifest import COLUMNS
from texture_lightning.data.task import Task

_SIGNIFICANCE = 0.01
_MIN_SHARE = 0.1


def find_confounders(manifest: pd.DataFrame, task: Task) -> list[str]:
    """Say, in a sentence each, which known columns go with the target."""
    # Views of one field aren't separate evidence.
    rows = manifest.drop_duplicates("field")
    columns = {
        "Pixel size": rows["pixel_size"],
        "Image size": rows["width"].astype(str) + "x" + rows["height"].astype(str),
        "Brightness": rows["brightness"],
        "Colour": rows["colour"].astype(str),
    }
    for name in rows.columns.difference([*COLUMNS, *SURVEYED_COLUMNS, "field"], sort=False):
        columns[f"The column {name!r}"] = rows[name]
    sentences = []
    for name, values in columns.items():
        known = values.notna() & (values != "")
        share, p_value = _association(values[known], rows["target"][known], task)
        if p_value < _SIGNIFICANCE and share >= _MIN_SHARE:
            sentences.append(
                f"{name} goes with the label (strength {share:.2f} of 1, p = {p_value:.1g}), "
                "so a method could be reading that instead of the texture."
            )
    return sentences


def _association(values: pd.Series, targets: pd.Series, task: Task) -> tuple[float, float]:
    """Return the share of variation in common, and its p-value."""
    ordered = pd.api.types.is_numeric_dtype(values)
    if values.nunique() < 2 or targets.nunique() < 2 or len(values) < 8:
        return 0, 1
    if not ordered and values.nunique() > len(values) / 2:  # names, not categories
        return 0, 1
    if ordered and task.numeric:
        correlation, p_value = stats.spearmanr(values, targets)
        return correlation**2, p_value
    if ordered or task.numeric:
        numbers, kinds = (values, targets) if ordered else (targets, values)
        statistic, p_value = stats.kruskal(*(part for _, part in numbers.groupby(kinds)))
        return statistic / (len(values) - 1), p_value
    table = pd.crosstab(values, targets)
    statistic, p_value, *_ = stats.chi2_contingency(table)
    return statistic / (len(values) * (np.min(table.shape) - 1)), p_value
