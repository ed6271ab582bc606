"""The pages of `compare` and `predict` for a model of masks."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.data.summary import describe_tiles
from texture_lightning.data.task import Task
from texture_lightning.evaluation.scores import headlines
from texture_lightning.report import wording
from texture_lightning.report.class_maps import class_colours, mask_and_map
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import basis, with_interval
from texture_lightning.report.rendering import thumbnail, write_page

PICTURE_SIDE = 360


def write_map_comparison(comparison: Comparison, maps: dict[int, np.ndarray], path: Path) -> None:
    """Write the page of `compare`, with the `maps` of some micrographs that were held out."""
    task, images, results = comparison.task, comparison.images, comparison.results
    leading = results[results["unit"] == "micrograph"].set_index(
        ["method", "held_out", "metric", "class"], drop=False
    )

    def cells(method: str, level: str, name: str, *metrics: str) -> list[str]:
        return [with_interval(leading.loc[method, level, metric, name]) for metric in metrics]

    def scores(level: str) -> list[list[str]]:
        ranked = headlines(results[results["held_out"] == level], "mean_iou")
        return [
            [method, *cells(method, level, "", "mean_iou", "pixel_accuracy", "fraction_error")]
            for method in ranked.sort_values("value", ascending=False)["method"]
        ]

    saved, level = comparison.saved, comparison.score["held_out"]
    shown = {
        images.manifest["path"][row]: [
            thumbnail(own, PICTURE_SIDE)
            for own in mask_and_map(images, row, classes, task, PICTURE_SIDE)
        ]
        for row, classes in maps.items()
    }
    write_page(
        path,
        "maps/comparison.html",
        answer=map_answer(comparison),
        basis=basis(comparison.ranking.iloc[0]),
        notes=[*wording.notes(comparison), *comparison.failure_message.splitlines()],
        saved=saved,
        levels={level: scores(level) for level in comparison.levels},
        by_class=[[n, *cells(saved, level, n, "iou", "fraction_error")] for n in task.class_names],
        imaging_changes=wording.imaging_changes(comparison),
        legend=_legend(task),
        shown=shown,
        data=describe_tiles(images, task),
    )


def map_answer(comparison: Comparison) -> list[str]:
    """Say how well the saved method maps, and how the others stand to it."""
    model = f"the saved model, {comparison.saved},"
    skill = wording.skill_sentence(comparison.score, comparison.task, model)
    return [skill, *wording.standing(comparison)]


def write_map_batch(
    micrographs: pd.DataFrame,
    specimens: list[dict[str, Any]],
    thumbnails: dict[str, str],
    task: Task,
    notes: list[str],
    path: Path,
) -> None:
    """Write the page of `predict`.

    Args:
        micrographs: The rows of `predictions.csv`.
        specimens: The rows of `constituent_table`.
        thumbnails: Some micrographs' overlays, by path.
        task: What was mapped.
        notes: What limits the trust in these fractions.
        path: The file to write.
    """
    read = micrographs[micrographs["error"] == ""]
    shares = dict(zip(read["path"], read[task.columns("fraction")].to_numpy(), strict=True))
    pictures = {
        name: (
            source,
            [f"{s:.1%} {n}" for s, n in zip(shares[name], task.class_names, strict=True)],
        )
        for name, source in thumbnails.items()
    }
    write_page(
        path,
        "maps/batch.html",
        count=len(micrographs),
        notes=notes,
        specimens=[_specimen_cells(row) for row in specimens],
        legend=_legend(task),
        pictures=pictures,
        failed=micrographs[micrographs["error"] != ""][["path", "error"]].to_numpy(),
    )


def _specimen_cells(row: dict[str, Any]) -> list[str]:
    share = "n/a" if np.isnan(row["fraction"]) else f"{row['fraction']:.1%}"
    interval = "" if np.isnan(row["low"]) else f" ({row['low']:.1%} to {row['high']:.1%})"
    lengths = (
        "n/a" if np.isnan(row[key]) else f"{row[key]:.3g} {row['unit'].replace('um', 'µm')}"
        for key in ("mean_intercept", "region_diameter")
    )
    return [row["specimen"], row["class"], share + interval, *lengths, row["advice"]]


def _legend(task: Task) -> dict[str, str]:
    colours = (f"#{colour.tobytes().hex()}" for colour in class_colours(task))
    return dict(zip(task.class_names, colours, strict=True))
