"""A setting of the LightningModule on one fold."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Trainer

from texture_lightning.callbacks.saving import BEST, BestAndLast
from texture_lightning.callbacks.stopping import Patience
from texture_lightning.checkpoint import ModelCard, load_checkpoint
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.splits import mark_validation
from texture_lightning.datamodules import MicrographDataModule
from texture_lightning.descriptors.extraction import Extractor, extract
from texture_lightning.descriptors.network import encoder_extractor
from texture_lightning.evaluation.closed_form import fit_head, head_outputs
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.hardware import choose_device
from texture_lightning.module import TextureModule
from texture_lightning.report.figures import spread_sample
from texture_lightning.training import TRAINER_DEFAULTS, trainer_options
from texture_lightning.workflows.comparison.methods import Method, Options
from texture_lightning.workflows.parsing import checked_options

_VALIDATION_SHARE = 0.25
_ONE_QUIET_PROCESS: dict[str, Any] = {
    "devices": 1,
    "num_nodes": 1,
    "strategy": "auto",
    "logger": False,
    "plugins": None,
    "enable_progress_bar": False,
}


class NetworkRunner:
    """Solves a closed-form head directly. Anything else, or a grid, goes through a Trainer."""

    def __init__(
        self, method: Method, source: MicrographDataModule, trainer: Options, stopping: Options
    ) -> None:
        grid = method.get("grid", {})
        self.candidates = [
            checked_options(
                TextureModule, method.get("model", {}) | dict(zip(grid, values, strict=True))
            )
            for values in product(*grid.values())
        ]
        options = TRAINER_DEFAULTS | trainer | method.get("trainer", {}) | _ONE_QUIET_PROCESS
        options.pop("callbacks", None)
        self.options = checked_options(Trainer, options)
        self.options |= trainer_options(self.options)
        self.source, self.stopping = source, checked_options(Patience, stopping)
        self.module: TextureModule
        self.extractor: Extractor

    def identity(self, data: LabelledImages) -> object:
        """Load the weights, and return all that decides this method's outputs, beside the data."""
        keys = []
        for settings in reversed(self.candidates):
            self.module = self._build(settings, data)
            self.module.to(choose_device(self.options["accelerator"]))
            self.extractor = encoder_extractor(
                self.module.network.encoder, self.options["precision"]
            )
            keys.append(self.extractor.keys)
        if self._solved_directly:
            return keys, self.candidates
        options = {key: value for key, value in self.options.items() if key != "plugins"}
        loading = self.source.augmentation, self.source.batch_size
        return keys, self.candidates, options, self.stopping, loading

    def predict(self, data: LabelledImages, key: str) -> Outputs:
        """Learn from the training tiles and predict the test tiles."""
        if self._solved_directly:
            head, weighting = self.module.network.head, self.module.hparams["class_weighting"]
            fit_head(head, self.extractor, data, weighting, with_familiarity=False)
            features = extract(data.images, self.extractor, data.split.ids("test"))
            return head_outputs(head, features, data.task)
        module, trainer = self._train(data)
        trainer.test(module, self.source.with_data(data), verbose=False)
        features = module.evaluation.features
        data.images.cache.put(f"{key}-features", features[spread_sample(len(features))])
        return module.evaluation.outputs

    def sample_features(self, data: LabelledImages, key: str) -> tuple[np.ndarray, np.ndarray]:
        """Return some tiles' ids and features: held-out ones, if the features were learned."""
        if self._solved_directly:
            ids = spread_sample(len(data.images.table))
            return ids, extract(data.images, self.extractor, ids)
        ids = data.split.ids("test")
        while (features := data.images.cache.get(f"{key}-features")) is None:
            self.predict(data, key)
        return ids[spread_sample(len(ids))], features

    def refit(self, data: LabelledImages) -> tuple[TextureModule, Trainer]:
        """Return a module that learned from `data`, and a Trainer that can save it."""
        if not self._solved_directly:
            return self._train(data)
        self.module.card = ModelCard.of(data)
        self.module.solve(data, self.options["precision"])
        trainer = self._trainer(enable_checkpointing=False)
        trainer.strategy.connect(self.module)
        return self.module, trainer

    @property
    def _solved_directly(self) -> bool:
        return len(self.candidates) == 1 and self.module.closed_form

    def _trainer(self, **options: Any) -> Trainer:
        return Trainer(**self.options | options)

    def _build(self, settings: dict[str, Any], data: LabelledImages) -> TextureModule:
        torch.manual_seed(data.seed)
        module = TextureModule(**settings)
        module.build(ModelCard.of(data))
        return module

    def _train(self, data: LabelledImages) -> tuple[TextureModule, Trainer]:
        """Train each candidate, and return the one whose best epoch validates best."""
        parts, rng = data.split.parts.copy(), np.random.default_rng(data.seed)
        level = mark_validation(
            data.images.table, parts, data.split.test_level, _VALIDATION_SHARE, rng
        )
        data = replace(data, split=replace(data.split, parts=parts, val_level=level))
        tried = (self._train_one(settings, data) for settings in self.candidates)
        return min(tried, key=lambda outcome: outcome[0])[1:]

    def _train_one(
        self, settings: dict[str, Any], data: LabelledImages
    ) -> tuple[float, TextureModule, Trainer]:
        module = self._build(settings, data)
        with TemporaryDirectory() as folder:
            saver = BestAndLast(Path(folder), keep_last=False)
            trainer = self._trainer(callbacks=[Patience(**self.stopping), saver])
            trainer.fit(module, self.source.with_data(data))
            module.load_state_dict(load_checkpoint(Path(folder, BEST))[0]["state_dict"])
        return saver.least_loss, module, trainer
