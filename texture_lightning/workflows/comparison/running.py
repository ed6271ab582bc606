"""One method on all its folds. Each finished fold is cached, so a comparison can be stopped."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from texture_lightning.console import progress
from texture_lightning.data.cache import content_key
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.errors import InputError
from texture_lightning.evaluation.predictions import Outputs, prediction_table
from texture_lightning.report.comparison import MethodRun
from texture_lightning.report.figures import embed
from texture_lightning.workflows.comparison.descriptor_runner import DescriptorRunner
from texture_lightning.workflows.comparison.methods import Method
from texture_lightning.workflows.comparison.network_runner import NetworkRunner
from texture_lightning.workflows.comparison.plan import Plan

Runner = DescriptorRunner | NetworkRunner


def run_method(
    name: str, method: Method, runner: Runner, plan: Plan, whole: LabelledImages
) -> MethodRun:
    """Return a method's predictions at every level, its run time and its embedding."""
    images, protocol = whole.images, method.get("protocol", "folds")
    levels = [level for level in plan.levels if level in method.get("levels", plan.levels)]
    if not levels:
        raise InputError(f"Its levels must include one that is scored: {', '.join(plan.levels)}.")
    identity = content_key(
        runner.identity(whole),
        [images.key(row) for row in range(len(images.manifest))],
        images.manifest[["target", "specimen", "field"]].to_dict("list"),
        whole.task,
    )
    folds = [
        fold for level in levels for fold in plan.folds(level, protocol, method.get("repeats"))
    ]
    tables, seconds, embedding = [], 0.0, np.empty(0)
    for fold in progress(folds, name):
        data = replace(whole, split=fold.split, seed=whole.seed + fold.repeat)
        train, held = data.split.ids("train"), data.split.ids("test")
        level = data.split.test_level
        key = content_key(identity, train, held, level, data.seed)
        outputs, spent = _outputs(runner, data, key)
        seconds += spent
        ids = held if len(held) else train
        place = level, "test", fold.repeat, fold.number
        tables.append(prediction_table(images.table, ids, outputs, whole.task, name, *place))
        if fold is folds[0]:
            embedding = _embedding(runner, data, key)
    return MethodRun(pd.concat(tables, ignore_index=True), seconds, embedding)


def _outputs(runner: Runner, data: LabelledImages, key: str) -> tuple[Outputs, float]:
    def compute() -> np.ndarray:
        start = time.perf_counter()
        outputs = runner.predict(data, key)
        layout = [("values", float, outputs.values.shape), ("logits", bool), ("margin", float)]
        record = outputs.values, outputs.logits, outputs.margin, time.perf_counter() - start
        return np.array([record], [*layout, ("seconds", float)])

    values, logits, margin, seconds = data.images.cache.fetch(key, compute)[0]
    return Outputs(np.array(values), bool(logits), float(margin)), float(seconds)


def _embedding(runner: Runner, data: LabelledImages, key: str) -> np.ndarray:
    """Return rows of tile id, x and y, or none for a method without features."""

    def compute() -> np.ndarray:
        ids, features = runner.sample_features(data, key)
        return np.c_[ids, embed(features)] if features.size else np.empty((0, 3))

    return np.array(data.images.cache.fetch(f"{key}-embedding", compute))
