"""Forests on texture descriptors, scored beside the network on its own split."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from lightning.pytorch import Callback

from texture_lightning.components import Component
from texture_lightning.console import log, progress
from texture_lightning.descriptors.extraction import Extractor, extract
from texture_lightning.descriptors.network import NetworkFeatures, encoder_extractor
from texture_lightning.errors import InputError
from texture_lightning.evaluation.baselines import (
    fitted_extractor,
    make_descriptor,
    named_entries,
    training_sample,
)
from texture_lightning.evaluation.classifiers import PAPER_TREES, Classifier, fit_predict
from texture_lightning.evaluation.predictions import Outputs, prediction_table
from texture_lightning.module import TextureModule
from texture_lightning.networks.encoder import Encoder
from texture_lightning.ranks import divide, gather

_DEFAULT_METHODS: list[str | Component] = [
    "majority",
    "grey",
    "glcm",
    "lbp",
    "textons",
    "signature",
    "frozen",
]


class Baselines(Callback):
    """Methods that the network should beat, refitted from the training tiles at each scoring.

    Args:
        methods: Descriptors by short name or class_path, "majority", and "frozen" for the last
            layer of the network's backbone before any training. An empty list runs none.
        trees: Trees in each forest.
    """

    def __init__(
        self, methods: list[str | Component] = _DEFAULT_METHODS, trees: int = PAPER_TREES
    ) -> None:
        if trees < 1:
            raise InputError(f"--baselines.trees is {trees}. Use 1 or more.")
        self.trees = trees
        self.methods = {
            name: entry if entry in ("majority", "frozen") else make_descriptor(entry)
            for name, entry in named_entries(methods).items()
        }

    def predictions(self, module: TextureModule) -> list[pd.DataFrame]:
        """Return each baseline's table for the tiles just evaluated. All ranks must call it."""
        data, part, held = module.data, module.evaluation.part, module.evaluation.ids
        train = training_sample(data)
        if self.methods and not len(train):
            log.warning("The training images aren't all here, so the network is scored alone.")
            return []
        ids = np.union1d(train, held)
        features = {}
        for name, method in self.methods.items():
            if method == "majority":
                features[name] = np.empty((len(ids), 0))
            elif extractor := _extractor_or_none(name, method, module):
                features[name] = extract(data.images, extractor, ids)
        known, asked = ids.searchsorted(train), ids.searchsorted(held)

        def predict(name: str) -> Outputs:
            rows = features[name]
            classifier: Classifier = "forest" if rows.shape[1] else "majority"
            targets = data.targets[train]
            return fit_predict(
                classifier, rows[known], targets, rows[asked], data.task, data.seed, self.trees
            )

        def work(names: Sequence[str]) -> list[Outputs]:
            return [predict(name) for name in progress(names, "Forests")]

        tiles, level = data.images.table, data.split.level(part)
        return [
            prediction_table(tiles, held, outputs, data.task, name, level, part)
            for name, outputs in zip(features, divide(list(features), work), strict=True)
        ]


def _extractor_or_none(name: str, method: object, module: TextureModule) -> Extractor | None:
    """A baseline that can't run, on tiles too small or without its weights, mustn't end the run."""
    try:
        extractor = _extractor(method, module)
    except InputError as error:
        log.warning(f"The {name} baseline is left out. {error}")
        extractor = None
    return extractor if all(gather(extractor is not None)) else None


def _extractor(method: Any, module: TextureModule) -> Extractor:
    if method == "frozen":
        encoder, precision = module.network.encoder, module.trainer.precision
        if encoder.n_frozen == encoder.depth:
            return encoder_extractor(Encoder(encoder.backbone, "last"), precision)
        backbone, weights = module.hparams["backbone"], module.hparams["weights"]
        method = NetworkFeatures(backbone, "last", weights, str(module.device), precision)  # type: ignore[arg-type]
    return fitted_extractor(method, module.data)
