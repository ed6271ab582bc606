"""Forests on texture descriptors, scored beside the network on its own split."""

from collections.abc import Sequence

import pandas as pd
from lightning.pytorch import Callback

from texture_lightning.components import Component
from texture_lightning.console import log, progress
from texture_lightning.errors import InputError
from texture_lightning.evaluation.predictions import prediction_table
from texture_lightning.methods.base import Method
from texture_lightning.methods.catalogue import baseline_settings, build_method, frozen_baseline
from texture_lightning.methods.classifiers import PAPER_TREES
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.module import TextureModule
from texture_lightning.ranks import divide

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
            name: None if options is None else ModelSettings(**options, trees=trees)
            for name, options in baseline_settings(methods).items()
        }

    def predictions(self, module: TextureModule) -> list[pd.DataFrame]:
        """Return each baseline's table for the tiles just evaluated. All ranks must call it."""
        data, part, held = module.data, module.evaluation.part, module.evaluation.ids
        if self.methods and not len(data.split.ids("train")):
            log.warning("The training images aren't all here, so the model is scored alone.")
            return []

        def predict(name: str) -> pd.DataFrame | str:
            try:
                method = self._build(name, module)
                method.run_in(module.method.precision, module.device)
                method.fit(data, deploy=False)
                outputs = method.predict(data.images, held)
            except InputError as error:  # tiles too small, or no weights, mustn't end the run
                return f"The {name} baseline is left out. {error}"
            tiles, level = data.images.table, data.split.level(part)
            return prediction_table(tiles, held, outputs, data.task, name, level, part)

        def work(names: Sequence[str]) -> list[pd.DataFrame | str]:
            return [predict(name) for name in progress(names, "Baselines")]

        outcomes = divide(list(self.methods), work)
        for cause in (outcome for outcome in outcomes if isinstance(outcome, str)):
            log.warning(cause)
        return [outcome for outcome in outcomes if not isinstance(outcome, str)]

    def _build(self, name: str, module: TextureModule) -> Method:
        if (settings := self.methods[name]) is not None:
            return build_method(
                settings, module.card.task, module.card.preparation, module.data.seed
            )
        return frozen_baseline(module.method, module.card.preparation, self.trees)
