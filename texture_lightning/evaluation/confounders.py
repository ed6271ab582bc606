"""Things other than the texture that go with the label."""

import numpy as np
import pandas as pd
from scipy import stats

from texture_lightning.data.io.survey import SURVEYED_COLUMNS
from texture_lightning.data.manifest import COLUMNS
from texture_lightning.data.splitting.groups import (
    Level,
    can_hold_out_specimens,
    groups_at,
    usable_at,
)
from texture_lightning.data.task import Task

_SIGNIFICANCE = 0.01
_MIN_SHARE = 0.1
# So close a link is a shortcut for a method, even where few specimens leave it to luck.
_STRONG_SHARE = 0.75


def find_confounders(manifest: pd.DataFrame, task: Task) -> list[str]:
    """Say, in a sentence each, which known columns go with the target."""
    # Views of one field aren't separate evidence.
    rows = manifest.drop_duplicates("field")
    # Nor are a specimen's fields, which share its polish, its etch and its session.
    level: Level = "specimen" if can_hold_out_specimens(rows) else "micrograph"
    rows = usable_at(rows, level)
    units = rows.groupby([groups_at(rows, level), "target"]).ngroup()
    noun = "specimens" if level == "specimen" else "fields"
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
        typical = _typical(values[known], units[known])
        targets = rows["target"][known].groupby(units[known]).first()
        share, p_value = _association(typical, targets, task)
        if share >= (_MIN_SHARE if p_value < _SIGNIFICANCE else _STRONG_SHARE):
            sentences.append(
                f"{name} goes with the label (strength {share:.2f} of 1, p = {p_value:.1g} over "
                f"{len(typical)} {noun}), so a method could be reading that instead of the texture."
            )
    return sentences


def _typical(values: pd.Series, units: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values):
        return values.groupby(units).median()
    return values.groupby(units).agg(lambda own: own.mode().iloc[0])


def _association(values: pd.Series, targets: pd.Series, task: Task) -> tuple[float, float]:
    """Return the share of variation in common, and its p-value."""
    ordered = pd.api.types.is_numeric_dtype(values)
    if values.nunique() < 2 or targets.nunique() < 2 or len(values) < 6:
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
    statistic, p_value, *_ = stats.chi2_contingency(table, correction=False)
    return statistic / (len(values) * (np.min(table.shape) - 1)), p_value
