"""The methods: what each one is, and how they rank."""

from typing import Any

import numpy as np

from texture_lightning.descriptors import SHORT_NAMES
from texture_lightning.evaluation.scores import headlines
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import metric_name, with_interval

_DESCRIPTORS = {
    "grey": "Only the mean and spread of brightness: a check on whether texture matters",
    "glcm": "How the grey levels of nearby pixels go together",
    "lbp": "Counts of tiny patterns of light and dark around each pixel",
    "textons": "Counts of typical spots and edges, learned from the training images",
    "gabor": "The strength of stripes at several spacings and angles",
    "wavelet": "The amount of detail at each scale",
    "tourist": "The lengths of walks that step between pixels of like brightness",
    "signature": "How each pixel follows from its neighbours, by a small random network",
    "topology": "Counts of islands and holes at each level of brightness",
    "network": "What a pretrained image network sees",
}
_CLASSIFIERS = {
    "forest": "a random forest",
    "lda": "a linear rule",
    "svm": "a support vector machine",
}


def explain(row: dict[str, Any]) -> str:
    """Say in a line what a row of the comparison's config does."""
    options = row.get("model", {}) | row
    if options.get("classifier") == "majority":
        return "Ignores the image, and gives the commonest class or the mean."
    if descriptor := options.get("descriptor"):
        if isinstance(descriptor, dict):
            name = descriptor["class_path"].rpartition(".")[2]
            descriptor = {own: short for short, own in SHORT_NAMES.items()}.get(name, name)
        what = _DESCRIPTORS.get(descriptor, f"Your descriptor {descriptor}")
        return f"{what}, judged by {_CLASSIFIERS[options.get('classifier') or 'forest']}."
    backbone = options.get("backbone", ModelSettings.backbone)
    origin = (
        "with random weights" if options.get("weights") == "random" else "trained on other pictures"
    )
    if options.get("freeze", ModelSettings.freeze) == "all":
        return f"An image network ({backbone}) {origin}, with a last step fitted to your data."
    return f"An image network ({backbone}) {origin}, then trained further on your data."


def ranking(comparison: Comparison) -> dict[str, Any]:
    """Return the table of the strictest level, best first."""
    metric = "mae" if comparison.task.numeric else "macro_f1"
    second = headlines(comparison.results, metric).set_index(["method", "held_out"])
    rows = []
    for place, row in comparison.ranking.iterrows():
        gap = {"value": row["gap"], "low": row["gap_low"], "high": row["gap_high"]}
        ends = np.nan_to_num(row[["low", "value", "high"]].astype(float), nan=row["value"])
        rows.append(
            {
                "method": row["method"],
                "explanation": explain(comparison.settings["methods"][row["method"]]),
                "score": with_interval(row),
                "bar": (100 * ends.clip(0, 1)).round(1),
                "second": with_interval(second.loc[row["method"], row["held_out"]]),
                "gap": with_interval(gap | {"metric": row["metric"]}) if place else "",
                "standing": ("tied" if row["tied"] else "behind") if place else "best",
                "seconds": comparison.runs[row["method"]].seconds,
            }
        )
    return {"second_metric": metric_name(metric, comparison.task), "rows": rows}


def in_order(comparison: Comparison) -> list[str]:
    """Return the saved method, and then the others by rank."""
    return list(dict.fromkeys([comparison.saved, *comparison.ranking["method"], *comparison.runs]))


def scores_by_level(comparison: Comparison) -> list[list[str]]:
    """Return a row for each method: its name, and its score at each level."""
    cells = {
        (row["method"], row["held_out"]): with_interval(row)
        for _, row in comparison.leading.iterrows()
    }
    return [
        [method, *(cells.get((method, level), "not run") for level in comparison.levels)]
        for method in in_order(comparison)
    ]
