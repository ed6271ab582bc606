"""Each method's figures."""

from typing import Any

from texture_lightning.data.cache import content_key
from texture_lightning.data.names import distinct_names
from texture_lightning.report import figures
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.rendering import data_uri


def method_details(comparison: Comparison, method: str) -> dict[str, Any]:
    """Return a method's confusion matrix and ROC curves, or parity plot, and its t-SNE plots."""
    task, run, rows = comparison.task, comparison.runs[method], comparison.rows(method)
    if task.numeric:
        confusion, drawn = [], {"parity": figures.parity_figure(rows, task)}
    else:
        confusion = figures.confusion_counts(rows, task).tolist()
        drawn = {"roc": figures.roc_figure(rows, task)}
    if run.sample_features.size:
        tiles = comparison.images.table.iloc[run.sample_ids]
        key = content_key("t-SNE", run.sample_features)
        points = comparison.images.cache.fetch(key, lambda: figures.embed(run.sample_features))
        by = "value" if task.numeric else "class"
        drawn[f"t-SNE by {by}"] = figures.embedding_figure(
            points, tiles["target"], task.class_names, by
        )
        if specimens := distinct_names(comparison.images.manifest["specimen"]):
            drawn["t-SNE by specimen"] = figures.embedding_figure(
                points, tiles["specimen"], specimens, "specimen"
            )
    sources = {name: data_uri(figures.svg(own), "image/svg+xml") for name, own in drawn.items()}
    return {"confusion": confusion, "figures": sources}
