"""One method on many folds. Each finished fold is cached, so a comparison can be stopped."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.console import progress
from texture_lightning.data.cache import content_key
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.pixel_labels import LABELS
from texture_lightning.data.splitting.plan import Fold
from texture_lightning.evaluation.predictions import Outputs, prediction_table

_MAX_SAMPLED = 300


@dataclass(frozen=True)
class CrossValidation:
    """What a method did on its folds.

    Attributes:
        predictions: Its prediction table.
        seconds: The time that the folds took when they were computed.
        sample_ids: Some tiles, to draw.
        sample_features: Their features in the first fold.
        choices: For each fold, what a grid chose; otherwise empty text.
    """

    predictions: pd.DataFrame
    seconds: float
    sample_ids: np.ndarray
    sample_features: np.ndarray
    choices: list[str]


def cross_validate(
    name: str, method: Any, data: LabelledImages, folds: Sequence[Fold], sample: bool = True
) -> CrossValidation:
    """Fit a `Method` to each fold's training tiles, and predict its test tiles.

    Args:
        name: The method's name in the table.
        method: It is left fitted to some fold, or not at all.
        data: The images, task and seed. Its own split isn't used.
        folds: In one without test tiles, each tile is predicted from the others.
        sample: Whether to keep some tiles' features, to draw.
    """
    images = data.images
    identity = content_key(
        method.cache_key(),
        [images.key(row) for row in range(len(images.manifest))],
        images.manifest.filter(["target", "specimen", "field", "pixel_size", LABELS]).to_dict(
            "list"
        ),
        data.task,
    )
    sample = sample and not data.task.per_pixel
    records: list[np.void] = []
    tables, samples = [], []
    for fold in progress(folds, name):
        own = replace(data, split=fold.split, seed=data.seed + fold.repeat)
        train, held, level = own.split.ids("train"), own.split.ids("test"), own.split.test_level
        # Features that were learned are shown for held-out tiles only.
        drawn = held[:0] if records or not sample else images.ids if method.closed_form else held
        samples.append(drawn[spread_sample(len(drawn))])
        key = content_key(identity, train, held, level, own.seed, samples[-1])
        if (record := images.cache.get(key)) is None:
            images.cache.put(key, record := _run_fold(method, own, samples[-1]))
        records.append(done := np.array(record)[0])
        outputs = Outputs(done["values"], bool(done["logits"]), done["margin"], done["confusions"])
        ids, place = held if len(held) else train, (level, "test", fold.repeat, fold.number)
        tables.append(prediction_table(images.table, ids, outputs, data.task, name, *place))
    return CrossValidation(
        pd.concat(tables, ignore_index=True),
        sum(float(record["seconds"]) for record in records),
        samples[0],
        records[0]["features"],
        [str(record["choice"]) for record in records],
    )


def spread_sample(count: int, limit: int = _MAX_SAMPLED) -> np.ndarray:
    """Return up to `limit` positions, in order and the same each time."""
    return np.sort(np.random.default_rng(0).permutation(count)[:limit])


def _run_fold(method: Any, data: LabelledImages, sample: np.ndarray) -> np.ndarray:
    """Return a fold's results as one record, for the cache."""
    start = time.perf_counter()
    if len(held := data.split.ids("test")):
        method.fit(data, deploy=False)
        outputs = method.predict(data.images, held)
    else:
        outputs = method.predict_each_from_the_others(data)
    fields = vars(outputs) | {"seconds": time.perf_counter() - start}
    fields["features"] = method.embed(data.images, sample) if len(sample) else np.empty((0, 0))
    fields["choice"] = getattr(method, "choice", "")
    arrays = {name: np.asarray(value) for name, value in fields.items()}
    return np.array([tuple(arrays.values())], [(n, a.dtype, a.shape) for n, a in arrays.items()])
