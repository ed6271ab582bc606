"""The pictures of the report, as data addresses that need no other file."""

import base64
from typing import Any

import cv2
import numpy as np
import pandas as pd

from texture_lightning.data.cache import content_key
from texture_lightning.data.names import natural_key
from texture_lightning.report import figures
from texture_lightning.report.comparison import Comparison

_TILES_A_CLASS, _MISTAKES, _THUMBNAIL = 6, 8, 224


def sample_tiles(comparison: Comparison) -> dict[str, list[dict[str, str]]]:
    """Return tiles of each class, or of each third of a numeric target, from many specimens."""
    tiles = comparison.images.table.drop_duplicates("field").sample(frac=1, random_state=0)
    tiles = tiles.iloc[np.argsort(tiles.groupby(["target", "specimen"]).cumcount(), kind="stable")]
    if comparison.task.numeric:
        thirds = tiles.groupby(tiles["target"].rank(method="min") * 3 // (len(tiles) + 1))
        kinds = {f"{own['target'].min():g} to {own['target'].max():g}": own for _, own in thirds}
    else:
        kinds = {name: tiles[tiles["target"] == name] for name in comparison.task.class_names}
    return {
        name: [
            {"source": _tile(comparison, tile_id), "caption": path}
            for tile_id, path in own["path"][:_TILES_A_CLASS].items()
        ]
        for name, own in kinds.items()
    }


def worst_mistakes(comparison: Comparison) -> list[dict[str, Any]]:
    """Return the micrographs that the saved model got most wrong."""
    task, rows = comparison.task, comparison.rows(comparison.saved)
    truth = task.encode(rows["target"])
    if task.numeric:
        badness = np.abs(task.encode(rows["prediction"]) - truth)
    else:
        probabilities = rows[task.probability_columns].to_numpy()
        badness = probabilities.max(axis=1) - probabilities[np.arange(len(rows)), truth]
    worst = rows.assign(badness=badness)[badness > 0].sort_values("badness", ascending=False)
    return [
        {
            "source": _tile(comparison, row["id"]),
            "path": row["path"],
            "target": f"{row['target']:.4g}" if task.numeric else row["target"],
            "prediction": f"{row['prediction']:.4g}"
            if task.numeric
            else f"{row['prediction']} ({row['p_' + row['prediction']]:.0%})",
        }
        for _, row in worst.drop_duplicates("path")[:_MISTAKES].iterrows()
    ]


def method_figures(comparison: Comparison, method: str) -> dict[str, str]:
    """Return a method's confusion matrix and ROC curves, or parity plot, and its t-SNE plots."""
    task, run = comparison.task, comparison.runs[method]
    drawn = figures.outcome_figures(comparison.rows(method), task)
    if run.sample_features.size:
        tiles: pd.DataFrame = comparison.images.table.iloc[run.sample_ids]
        key = content_key("t-SNE", run.sample_features)
        points = comparison.images.cache.fetch(key, lambda: figures.embed(run.sample_features))
        by = "value" if task.numeric else "class"
        drawn[f"t-SNE by {by}"] = figures.embedding_figure(
            points, tiles["target"], task.class_names, by
        )
        if specimens := sorted(set(comparison.images.manifest["specimen"]) - {""}, key=natural_key):
            drawn["t-SNE by specimen"] = figures.embedding_figure(
                points, tiles["specimen"], specimens, "specimen"
            )
    return {name: _address(figures.png(figure), "png") for name, figure in drawn.items()}


def _tile(comparison: Comparison, tile_id: int) -> str:
    tile = np.ascontiguousarray(comparison.images.tile(tile_id)[..., ::-1])
    if len(tile) > _THUMBNAIL:
        tile = cv2.resize(tile, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    return _address(cv2.imencode(".jpg", tile, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes(), "jpeg")


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
