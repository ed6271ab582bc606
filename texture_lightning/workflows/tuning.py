"""A row of `compare` that needs a Trainer: a network that trains, or a grid of settings."""

from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from texture_lightning.callbacks.saving import BEST, BestAndLast
from texture_lightning.callbacks.stopping import Patience
from texture_lightning.checkpoint.file import Checkpoint
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.splitting.splits import mark_validation
from texture_lightning.datamodules import MicrographDataModule
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.methods.base import Method
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.module import TextureModule
from texture_lightning.workflows.options import Options, plain
from texture_lightning.workflows.trainer import make_trainer

_VALIDATION_SHARE = 0.25


class Tuned(Method):
    """Trains each candidate on three quarters of the training data, and keeps the best epoch.

    Args:
        candidates: Each one's settings and its unfitted method, by name.
        source: Loads and augments the tiles.
        trainer: Checked options of the Trainer.
        stopping: Those of early stopping.

    Attributes:
        best: The module whose validation loss was least.
        choice: Its name.
    """

    best: TextureModule

    def __init__(
        self,
        candidates: dict[str, tuple[ModelSettings, Method]],
        source: MicrographDataModule,
        trainer: Options,
        stopping: Options,
    ) -> None:
        super().__init__(next(iter(candidates.values()))[1].task)
        self.candidates = {name: settings for name, (settings, _) in candidates.items()}
        self.source, self.trainer, self.stopping, self.choice = source, trainer, stopping, ""
        self._keys = [method.cache_key() for _, method in candidates.values()]

    @property
    def closed_form(self) -> bool:
        return False

    def fit(self, data: LabelledImages, deploy: bool = True) -> Level | None:
        parts, rng = data.split.parts.copy(), np.random.default_rng(data.seed)
        level = mark_validation(
            data.images.table, parts, data.split.test_level, _VALIDATION_SHARE, rng
        )
        data = replace(data, split=replace(data.split, parts=parts, val_level=level))
        tried = ((*self._train(own, data), name) for name, own in self.candidates.items())
        _, self.best, self.choice = min(tried, key=lambda outcome: outcome[0])
        return self.best.card.calibrated_on

    def embed(self, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        return self.best.method.embed(images, ids)

    def outputs(self, features: np.ndarray, images: ImageSet, ids: np.ndarray) -> Outputs:
        return self.best.method.outputs(features, images, ids)

    def cache_key(self) -> Any:
        loading = self.source.augmentation, self.source.batch_size
        return self._keys, list(self.candidates), plain(self.trainer), self.stopping, loading

    def _train(self, settings: ModelSettings, data: LabelledImages) -> tuple[float, TextureModule]:
        torch.manual_seed(data.seed)
        module = TextureModule(**asdict(settings))
        module.settings = {"trainer": {"precision": self.trainer["precision"]}}
        with TemporaryDirectory() as folder:
            saver = BestAndLast(Path(folder), keep_last=False)
            trainer = make_trainer(self.trainer, [Patience(**self.stopping), saver])
            trainer.fit(module, self.source.with_data(data))
            module.restore(Checkpoint.load(Path(folder, BEST)))
        module.method.run_in(
            self.trainer["precision"] and trainer.precision, trainer.strategy.root_device
        )
        return saver.least_loss, module
