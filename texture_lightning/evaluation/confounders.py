"""Things other than the texture that go with the label."""

import re
from collections.abc import Iterator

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
# How the words of a column start, if it tells how an image was prepared or taken.
_IMAGING = re.compile(
    r"(?<![a-z])(detect|detekt|signal|mag(nif|\b)|vergr|zoom|objective|lens|pixel|resolution|"
    r"scale\b|volt|kv\b|eht\b|beam|probe current|spot|apertur|working dist|wd\b|dwell|scan|"
    r"exposure\b(?! (temp|hours))|gain\b|contrast|bright|illumin|focus|tilt|microscop|mikroskop|"
    r"instrument|camera|sem\b|imag|operator|technician|user\b|lab(oratory)?\b|session|date\b|"
    r"day\b|etch|polish|mount|prep)|放大|倍数|倍率|探测|电压|显微镜|操作|日期|腐蚀剂|侵蚀|抛光"
)


def find_confounders(manifest: pd.DataFrame, task: Task) -> list[str]:
    """Warn, in a sentence each, of the conditions of imaging that go with the target."""
    return [
        f"{link}, so a method could be reading that instead of the texture."
        for imaging, link in _links(manifest, task)
        if imaging
    ]


def find_causes(manifest: pd.DataFrame, task: Task) -> list[str]:
    """Name the table's other columns that go with the target, such as a treatment."""
    return [f"{link}." for imaging, link in _links(manifest, task) if not imaging]


def _links(manifest: pd.DataFrame, task: Task) -> Iterator[tuple[bool, str]]:
    """Yield whether a column that goes with the target is about imaging, and words for the link."""
    # Views of one field aren't separate evidence.
    rows = manifest.drop_duplicates("field")
    # Nor are a specimen's fields, which share its polish, its etch and its session.
    level: Level = "specimen" if can_hold_out_specimens(rows) else "micrograph"
    rows = usable_at(rows, level)
    groups = pd.Series(groups_at(rows, level), rows.index)
    if task.numeric:
        rows = rows.assign(target=rows["target"].groupby(groups).transform("median"))
    units = rows.groupby([groups, "target"]).ngroup()
    noun = "specimens" if level == "specimen" else "fields"
    columns = {
        "Pixel size": rows["pixel_size"],
        "Image size": rows["width"].astype(str) + "x" + rows["height"].astype(str),
        "Brightness": rows["brightness"],
        "Colour": rows["colour"].astype(str),
    }
    imaging = set(columns)
    for name in rows.columns.difference([*COLUMNS, *SURVEYED_COLUMNS, "field"], sort=False):
        columns[subject := f"The column {name!r}"] = rows[name]
        words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_", " ", name).casefold()
        imaging |= {subject} if _IMAGING.search(words) else set()
    for name, values in columns.items():
        known = values.notna() & (values != "")
        typical = _typical(values[known], units[known])
        targets = rows["target"][known].groupby(units[known]).first()
        share, p_value = _association(typical, targets, task)
        if share >= (_MIN_SHARE if p_value < _SIGNIFICANCE else _STRONG_SHARE):
            luck = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.1g}"
            basis = f"strength {share:.2f} of 1, {luck} over {groups[known].nunique()} {noun}"
            yield name in imaging, f"{name} goes with the label ({basis})"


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
