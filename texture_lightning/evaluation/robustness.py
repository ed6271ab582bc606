"""How far a method's score falls when its test images are imaged differently."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.data.degradation import IMAGING_CHANGES
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.plan import Fold
from texture_lightning.evaluation.cross_validation import cross_validate, spread_sample
from texture_lightning.evaluation.scores import headline_score

UNCHANGED = "As imaged"


def score_changes(
    method: Any, data: LabelledImages, folds: list[Fold], max_tiles: int
) -> pd.DataFrame:
    """Train on each fold as it is, and test on changed copies of its test images.

    Args:
        method: A `Method`.
        data: The images, task and seed.
        folds: Those of one repeat, at one level.
        max_tiles: About how many tiles are scored under each change, the same ones for all.

    Returns:
        A row for each `change`, the first for none: the headline `value`, its `drop` from the
        first row's, and whether training views have changes of that kind (`trained_on`).
    """
    images, names = data.images, ["", *IMAGING_CHANGES]
    tested = np.unique(np.concatenate([fold.split.ids("test") for fold in folds]))
    micrographs = images.table["micrograph"].iloc[tested].unique()
    chosen = micrographs[spread_sample(len(micrographs), max_tiles)]
    step = -(-sum(map(images.count, chosen)) // max_tiles)
    # The copies join the set, so that they are predicted as any test image is.
    sample = images.manifest.iloc[chosen].assign(tile_step=step)
    copies = [sample.assign(change=name) for name in names]
    manifest = pd.concat([images.manifest.assign(change="", tile_step=1), *copies])
    joined = images.with_manifest(manifest)
    added = joined.table.iloc[len(images.table) :]
    kind, source = np.divmod(added["micrograph"].to_numpy() - len(images.manifest), len(chosen))
    originals = images.ids_of(added.assign(micrograph=chosen[source]))

    def on_copies(fold: Fold) -> Fold:
        parts = fold.split.parts
        both = [
            np.where(parts == "train", "train", ""),
            np.where(parts[originals] == "test", "test", ""),
        ]
        return fold._replace(split=replace(fold.split, parts=np.concatenate(both).astype(object)))

    changed = [own for own in map(on_copies, folds) if len(own.split.ids("test"))]
    run = cross_validate("Changes of imaging", method, replace(data, images=joined), changed, False)
    by_kind = run.predictions.groupby(kind[run.predictions["id"] - len(images.table)])
    values = np.array([headline_score(rows, data.task)["value"] for _, rows in by_kind])
    changes = IMAGING_CHANGES.values()
    return pd.DataFrame(
        {
            "change": [UNCHANGED, *(change.description for change in changes)],
            "value": values,
            "drop": values[0] - values,
            "trained_on": [True, *(change.trained_on for change in changes)],
        }
    )
