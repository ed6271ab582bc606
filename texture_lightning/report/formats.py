"""Scores as people read them."""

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
}


def metric_name(metric: str, task: Task) -> str:
    """Name a metric, with the scale or the unit that it is in."""
    if metric == "r2" and task.log_target:
        return "R² of logarithms"
    return _METRIC_NAMES[metric] + (f" in {task.unit}" if metric == "mae" and task.unit else "")


def number(value: float, metric: str) -> str:
    """Format one value of a metric."""
    if np.isnan(value):
        return "n/a"
    if metric in ("accuracy", "balanced_accuracy", "precision", "recall", "false_alarms", "caught"):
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
