"""Scores as people read them."""

import re
from typing import Any

import numpy as np

from texture_lightning.data.task import Task

_METRIC_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro-F1",
    "auroc": "AUROC",
    "r2": "R²",
    "r2_linear": "R² without logarithms",
    "mae": "MAE",
    "mean_iou": "Mean IoU",
    "pixel_accuracy": "Pixels right",
    "fraction_error": "Fractions off by",
}


def metric_name(metric: str, task: Task) -> str:
    """Name a metric, with the scale or the unit that it is in."""
    if metric == "r2" and task.log_target:
        return "R² of logarithms"
    return _METRIC_NAMES[metric] + (f" in {_error_unit(task)}" if metric == "mae" else "")


def target_name(task: Task) -> str:
    """Name what is predicted, with its unit."""
    name = task.name or ("the value" if task.numeric else "the class")
    has_unit = task.unit in re.split(r"[\s_()\[\]]", name)
    return f"{name} ({task.unit})" if task.unit and not has_unit else name


def amount(value: float, digits: int = 3) -> str:
    """Round a number to so many digits, but never its whole part, and write it in full."""
    whole = len(f"{abs(value):.0f}")
    return np.format_float_positional(value, max(digits, whole), fractional=False, trim="-")


def quantity(value: float, task: Task, digits: int = 3) -> str:
    """Write a value of the target with its unit."""
    return f"{amount(value, digits)} {task.unit}".rstrip()


def span(low: float, high: float, unit: str = "", digits: int = 3) -> str:
    """Write `3 to 8 h`, or `8 h` if both ends are the same."""
    ends = dict.fromkeys(amount(end, digits) for end in (low, high))
    return f"{' to '.join(ends)} {unit}".rstrip()


def error_size(value: float, task: Task) -> str:
    """Write an error of the target, which has a unit even if the table gave none."""
    return f"{amount(value, 2)} {_error_unit(task)}"


def probability(value: float) -> str:
    """Write a model's probability, which is never certainty."""
    return "over 99%" if value > 0.99 else "under 1%" if value < 0.01 else f"{value:.0%}"


def _error_unit(task: Task) -> str:
    return task.unit or f"units of {task.name or 'the target'}"


def number(value: float, metric: str) -> str:
    """Format one value of a metric."""
    if np.isnan(value):
        return "n/a"
    if metric == "fraction_error":
        return f"{100 * value:.1f} points"
    if metric.endswith(("accuracy", "precision", "recall", "iou", "false_alarms", "caught")):
        return f"{value:.1%}"
    return f"{value:.4g}" if metric == "mae" or abs(value) >= 1000 else f"{value:.2f}"


def with_interval(result: Any) -> str:
    """Format a row of the results table."""
    value, low, high = (number(result[key], result["metric"]) for key in ("value", "low", "high"))
    return f"{value} (no interval)" if np.isnan(result["low"]) else f"{value} ({low} to {high})"


def basis(result: Any) -> str:
    """Say what a row of the results table counts."""
    groups = "specimens" if result["held_out"] == "specimen" else "fields of view"
    return f"{result['n']} {result['unit']}s of {result['n_groups']} {groups}"
