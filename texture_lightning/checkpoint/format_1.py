"""Migrating checkpoints of format version 1, so that they give the answers they always gave."""

from pathlib import Path
from typing import Any

import pandas as pd

from texture_lightning.data.task import Task
from texture_lightning.evaluation.scores import chance, headline_metric, headlines
from texture_lightning.networks.format_1 import migrate_encoder_state

_NOVELTY = {
    "offset": "centre",
    "scale": "scale",
    "centre": "familiar_centre",
    "axes": "familiar_axes",
    "limit": "familiar_limit",
}


def migrate_entries(old: dict[str, Any]) -> dict[str, Any]:
    """Return the card's entries and the settings in the present form."""
    settings = {"model": dict(old["hyper_parameters"]), **old["settings"]}
    options = settings.get("data", {}).get("init_args", {})
    micrographs = pd.DataFrame(old["split"]["micrographs"])
    task = Task(tuple(old["class_names"]), old["log_target"])
    score = None
    if old["cross_validation"]:
        leading = headlines(pd.DataFrame(old["cross_validation"]), headline_metric(task))
        score = leading.to_dict("records")[0] | {"chance": chance(micrographs, task)}
    return old | {
        "settings": settings,
        "target": {
            "log_target": task.log_target,
            "non_negative": task.numeric and bool((micrographs["target"] >= 0).all()),
            "name": options.get("target") or "",
        },
        "root": options.get("root") or str(Path(options.get("table") or "").parent),
        "specimen_source": {"column": options.get("specimen_column")},
        "score": score,
    }


def migrate_state(old: dict[str, Any], method: Any) -> dict[str, Any]:
    """Return a network's weights under the names that `method` gives them."""
    encoder, head = (
        {key.removeprefix(prefix): value for key, value in old.items() if key.startswith(prefix)}
        for prefix in ("network.encoder.", "network.head.")
    )
    encoder = migrate_encoder_state(encoder, method.encoder)
    return {
        **{f"encoder.{key}": value for key, value in encoder.items()},
        **{f"head.{key}": value for key, value in head.items() if not key.startswith("familiar")},
        "novelty._extra_state": {name: head[key] for name, key in _NOVELTY.items()},
    }
