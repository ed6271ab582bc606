"""Migrating checkpoints of format version 1, so that they give the answers they always gave."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from texture_lightning.data.datasets.layout import split_named
from texture_lightning.data.tables.numerals import MICROMETRES
from texture_lightning.data.task import Task
from texture_lightning.evaluation.scores import chance, headline_metric, headlines
from texture_lightning.networks.format_1 import (
    input_shape,
    migrate_encoder_state,
    migrate_optimizer_state,
)

_NOVELTY = {
    "offset": "centre",
    "scale": "scale",
    "centre": "familiar_centre",
    "axes": "familiar_axes",
    "limit": "familiar_limit",
}


def migrate_entries(old: dict[str, Any]) -> dict[str, Any]:
    """Return the card's entries and the settings in the present form."""
    settings = {"model": old["hyper_parameters"], **old["settings"]}
    preparation, data = dict(old["preparation"]), settings.get("data", {})
    preparation["reading"] = {"data_bar": preparation.pop("data_bar"), "format_1": True}
    side = input_shape(settings["model"]["backbone"], (preparation["tile_size"],) * 2)[0]
    padded = {"input_size": side} if side != preparation["tile_size"] else {}
    settings["model"] = {
        **settings["model"],
        **padded,
        "depth": None,
        "quantize": False,
        "degraded_views": False,
    }
    preparation["marks"] = False
    options = data.get("init_args", {}) | {"marks": False}
    if data.get("class_path", "").endswith((".Folder", ".Ti6Al4V")):
        options = folder_options(options, old["class_names"])
    if data:
        settings["data"] = data | {"init_args": options}
    micrographs = pd.DataFrame(old["split"]["micrographs"])
    task = Task(tuple(old["class_names"]), old["log_target"])
    score = None
    if old["cross_validation"]:
        leading = headlines(pd.DataFrame(old["cross_validation"]), headline_metric(task))
        score = leading.to_dict("records")[0] | {"chance": chance(micrographs, task)}
    return old | {
        "settings": settings,
        "preparation": preparation,
        "target": {
            "log_target": task.log_target,
            "non_negative": task.numeric and bool((micrographs["target"] >= 0).all()),
            "name": options.get("target") or "",
        },
        "root": options.get("root") or str(Path(options.get("table") or "").parent),
        "specimen_source": {"column": options.get("specimen_column")},
        "exclusions": {},
        "label_masks": [],
        "score": score,
        "held_out_rows": {},
        "name": settings["model"]["backbone"],
    }


def migrate_state(old: dict[str, Any], method: Any) -> dict[str, Any]:
    """Return a network's weights under the names that `method` gives them."""
    encoder, head = (
        {key.removeprefix(prefix): value for key, value in old.items() if key.startswith(prefix)}
        for prefix in ("network.encoder.", "network.head.")
    )
    encoder = migrate_encoder_state(encoder, method.encoder)
    return {
        **method.head.state_dict(prefix="head."),  # it has no map for known pixel sizes
        **{f"encoder.{key}": value for key, value in encoder.items()},
        **{f"head.{key}": value for key, value in head.items() if not key.startswith("familiar")},
        "cell_head._extra_state": {},
        "novelty._extra_state": {name: head[key] for name, key in _NOVELTY.items()},
    }


def migrate_optimizers(old: list[dict[str, Any]], method: Any) -> list[dict[str, Any]]:
    """Return the optimisers' states for the parameters that `method` trains."""
    return [migrate_optimizer_state(state, method.encoder) for state in old]


def folder_options(stored: Mapping[str, Any], class_names: Iterable[str]) -> dict[str, Any]:
    """Return the options of `Folder` that read a format-1 run's data as it was read then.

    Args:
        stored: The run's data options.
        class_names: The model's classes; none for a numeric target.
    """
    classes = list(class_names)
    options = {**stored, "specimen_names": "shared"}
    if not stored.get("table"):
        # Folders such as training and testing were classes then.
        splits = [split_named(name) for name in classes]
        were_classes = "train" in splits or all(splits)
        return options | {"layout": "class/specimen" if were_classes else "split/class/specimen"}
    specimens = ["specimen", "specimen_id", "sample", "sample_id", "none"]
    pixel_sizes = ["pixel_size", *(f"pixel_size_{unit}" for unit in MICROMETRES), "none"]
    return options | {
        "target_type": "class" if classes else "number",
        "na_values": [],
        "encoding": "cp1252",
        "specimen_column": stored.get("specimen_column") or specimens,
        "pixel_size_column": stored.get("pixel_size_column") or pixel_sizes,
    }
