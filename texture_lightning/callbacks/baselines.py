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
from texture_lightning.methods.settings import FILTERS, ModelSettings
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
_FOR_MASKS: list[str | Component] = ["majority", FILTERS]


class Baselines(Callback):
    """Methods that the network should beat, refitted from the training tiles at each scoring.

    Args:
        methods: Descriptors by short name or class_path, "majority", and "frozen" for the last
            layer of the network's backbone before any training. An empty list runs none. With
            masks, the default list stands for majority and filters.
        trees: Trees in each forest.
    """

    def __init__(
        self, methods: list[str | Component] = _DEFAULT_METHODS, trees: int = PAPER_TREES
    ) -> None:
        if trees < 1:
            raise InputError(f"--baselines.trees is {trees}. Use 1 or more.")
        self.trees = trees
        self.methods = self._settings(methods)
        self.for_masks = self._settings(_FOR_MASKS if methods == _DEFAULT_METHODS else methods)

    def predictions(self, module: TextureModule) -> list[pd.DataFrame]:
        """Return each baseline's table for the tiles just evaluated. All ranks must call it."""
        data, part, held = module.data, module.evaluation.part, module.evaluation.ids
        methods = self.for_masks if data.task.per_pixel else self.methods
        if methods and not len(data.split.ids("train")):
            log.warning("The training images aren't all here, so the model is scored alone.")
            return []

        def predict(name: str) -> pd.DataFrame | str:
            try:
                method = self._build(methods[name], module)
                method.run_in(module.method.precision, module.device)
                method.fit(data, deploy=False)
                outputs = method.predict(data.images, held)
            except InputError as error:  # tiles too small, or no weights, mustn't end the run
                return f"The {name} baseline is left out. {error}"
            tiles, level = data.images.table, data.split.level(part)
            return prediction_table(tiles, held, outputs, data.task, name, level, part)

        def work(names: Sequence[str]) -> list[pd.DataFrame | str]:
            return [predict(name) for name in progress(names, "Baselines")]

        outcomes = divide(list(methods), work)
        for cause in (outcome for outcome in outcomes if isinstance(outcome, str)):
            log.warning(cause)
        return [outcome for outcome in outcomes if not isinstance(outcome, str)]

    def _settings(self, methods: list[str | Component]) -> dict[str, ModelSettings | None]:
        return {
            name: None if options is None else ModelSettings(**options, trees=self.trees)
            for name, options in baseline_settings(methods).items()
        }

    def _build(self, settings: ModelSettings | None, module: TextureModule) -> Method:
        if settings is not None:
            return build_method(
                settings, module.card.task, module.card.preparation, module.data.seed
            )
        return frozen_baseline(module.method, module.card.preparation, self.trees)
