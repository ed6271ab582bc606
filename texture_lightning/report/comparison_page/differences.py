"""Why the classes differ, in a metallurgist's measurements and typical tiles."""

from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.names import counted
from texture_lightning.data.task import Task
from texture_lightning.evaluation.confounders import find_causes
from texture_lightning.evaluation.differences import (
    LENGTHS,
    MEASUREMENTS,
    measure_fields,
    measured_part,
    middle,
    p_values,
)
from texture_lightning.evaluation.morphology import segment
from texture_lightning.report.formats import amount, span
from texture_lightning.report.rendering import thumbnail

_NAMES = {
    "size": "Feature size",
    "spacing": "Spacing",
    "elongation": "Elongation",
    "bright_fraction": "Bright fraction",
}
_SIGNIFICANCE = 0.05
_MAX_VALUES, _RANGES = 6, 4
# Halfway between noise and two phases with blurred edges.
_MIN_SEPARATION = 0.75
_TILE, _MAX_ZOOM, _TINT = 224, 2, (255, 160, 0)
# Beyond this ratio of pixel sizes, the smallest feature that is seen differs between images.
_SAME_SCALE = 1.5


def differences(images: ImageSet, task: Task) -> dict[str, Any]:
    """Measure and test, and return what the section shows."""
    measured = measure_fields(images)
    fields, medians = measured.fields, measured.medians
    tested = p_values(medians, task) if measured.by_specimen else None
    kinds = _kinds(medians["target"], task)
    length = "µm" if measured.in_micrometres else "pixels"
    units = dict.fromkeys(LENGTHS, length) | {"elongation": "", "bright_fraction": "%"}
    medians["bright_fraction"] *= 100
    by_kind = {
        kind: medians[medians["target"].isin(targets)].groupby("unit")[MEASUREMENTS].median()
        for kind, targets in kinds.items()
    }
    noun = "specimen" if measured.by_specimen else "field"
    sizes = fields["pixel_size"]
    return {
        "headings": list(_NAMES.values()),
        "kinds": [
            {
                "name": kind,
                "count": len(own),
                "cells": [_cell(own[name].dropna(), units[name]) for name in MEASUREMENTS],
                "tile": _typical_tile(images, fields[fields["target"].isin(kinds[kind])], sizes),
            }
            for kind, own in by_kind.items()
        ],
        "tests": [] if tested is None else [_test(tested[name]) for name in MEASUREMENTS],
        "rough": not fields["separation"].median() >= _MIN_SEPARATION,
        "finding": _finding(tested, by_kind, units, task),
        "noun": noun,
        "n_fields": len(fields),
        "in_micrometres": measured.in_micrometres,
        "mixed_scales": sizes.max() > _SAME_SCALE * sizes.min(),
        "causes": find_causes(images.manifest, task),
    }


def _kinds(targets: pd.Series, task: Task) -> dict[str, list]:
    """Name the columns, and give the targets of each: a class, a value or a range of values."""
    if not task.numeric:
        return {name: [name] for name in task.class_names if (targets == name).any()}
    values = np.unique(targets)
    parts = np.array_split(values, len(values) if len(values) <= _MAX_VALUES else _RANGES)
    # As many digits as tell the values apart.
    digits = next(n for n in range(3, 18) if len({amount(v, n) for v in values}) == len(values))
    return {span(part[0], part[-1], task.unit, digits): list(part) for part in parts}


def _cell(values: pd.Series, unit: str) -> tuple[str, str]:
    if not len(values):
        return "not measured", ""
    spread = span(values.min(), values.max(), digits=2)
    return _with_unit(values.median(), unit), spread if " to " in spread else ""


def _with_unit(value: float, unit: str) -> str:
    return f"{amount(value, 2)} {unit}".replace(" %", "%").rstrip()


def _test(p_value: float) -> tuple[str, str]:
    if np.isnan(p_value):
        return "the same in all", ""
    figure = "(p<0.001)" if p_value < 0.001 else f"(p={p_value:.{2 + (p_value < 0.1)}f})"
    return "differs" if p_value < _SIGNIFICANCE else "could be luck", figure


def _finding(
    tested: pd.Series | None,
    by_kind: dict[str, pd.DataFrame],
    units: dict[str, str],
    task: Task,
) -> str:
    if tested is None:
        return (
            "Without two or more specimens a class, these differences can't be tested: they may "
            "belong to one specimen's polish or etch."
        )
    count, sentences = counted(pd.concat(by_kind.values()).index.nunique(), "specimen"), []
    for name in tested[tested < _SIGNIFICANCE].sort_values().index:
        typical = pd.Series({kind: own[name].median() for kind, own in by_kind.items()}).dropna()
        ends = (typical if task.numeric or task.ordered else typical.sort_values()).iloc[[0, -1]]
        low, high = (f"{_with_unit(value, units[name])} for {kind}" for kind, value in ends.items())
        sentences.append(f"{_NAMES[name]} goes from {low} to {high}.")
    if sentences:
        return f"{' '.join(sentences)} Over {count}, that is more than luck would give."
    return f"Over {count}, none of these measurements differs by more than luck could give."


def _typical_tile(images: ImageSet, fields: pd.DataFrame, all_sizes: pd.Series) -> dict[str, str]:
    """Show the field nearest to its class's medians, as it is and with its features tinted."""
    # Classes are shown at one scale, but for any that was imaged at quite another.
    common, own = all_sizes.median(), fields["pixel_size"].median()
    scale = common if 1 / _MAX_ZOOM <= own / common <= _MAX_ZOOM else own
    zoom = (scale / fields["pixel_size"]).fillna(1)
    oddness = (fields[MEASUREMENTS].rank(pct=True) - 0.5).abs().fillna(0.5).mean(axis=1)
    micrograph = (oddness + np.abs(np.log(zoom)) / 2).idxmin()
    (grey, valid), row = measured_part(images, micrograph), fields.loc[micrograph]
    width = int(np.clip(round(_TILE * zoom[micrograph]), 1, min(grey.shape)))
    part, image = middle(grey.shape, width), images.image(micrograph)
    tinted = np.dstack([grey[part]] * 3)
    bright = segment(grey, valid)[0][part]
    tinted[bright] = (tinted[bright] + np.array(_TINT)) // 2
    length = width * row["pixel_size"]
    return {
        "source": thumbnail(image[middle(image.shape, width)]),
        "features": thumbnail(tinted),
        "path": row["path"],
        "width": f"{width} pixels" if np.isnan(length) else f"{amount(length, 2)} µm",
    }
