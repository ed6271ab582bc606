"""A backbone, its pooling and a linear head."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.task import Task
from texture_lightning.descriptors.extraction import Extractor, extract
from texture_lightning.descriptors.network import CELLS, encoder_extractor
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.hardware import inference_precision
from texture_lightning.methods.base import Method
from texture_lightning.methods.head import Head, assign, class_weights
from texture_lightning.methods.mixtures import CellHead, is_mixed, tile_shares
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.methods.views import ViewSource
from texture_lightning.networks.acceleration import accelerate
from texture_lightning.networks.encoder import Encoder
from texture_lightning.parallel import spans

_MAX_ROWS = 2000


class NetworkMethod(Method):
    """Maps (n, height, width, channels) grey levels to calibrated logits or numbers.

    `fit` solves the head. Where that isn't all, a Trainer goes on from there with `loss`.
    """

    class_weights: Tensor

    def __init__(self, encoder: Encoder, task: Task, settings: ModelSettings) -> None:
        super().__init__(task)
        self.encoder, self.head, self.settings = (
            encoder,
            Head(encoder.pooling.width, task),
            settings,
        )
        self.cell_head = CellHead()
        # Random weights have no statistics worth keeping, nor features worth solving a head on.
        from_scratch = settings.weights == "random" and encoder.learns
        encoder.fixed_statistics = settings.solve_head and not from_scratch
        self.register_buffer("class_weights", torch.ones(task.n_outputs), persistent=False)
        self._frozen_extractor: Extractor | None = None
        self._views: ViewSource | None = None
        self.train()

    @property
    def closed_form(self) -> bool:
        return self.settings.solve_head and not self.encoder.learns

    @property
    def margin(self) -> float:
        return self.head.margin.item()

    def run_in(self, precision: str | None, device: torch.device) -> None:
        in_integers = self.settings.quantize and not self.encoder.learns
        self.to(device).precision = precision or inference_precision(device, in_integers)
        self._frozen_extractor = None

    def forward(self, tiles: Tensor, pixel_sizes: Tensor | None = None) -> Tensor:
        return self.head(self.encoder(tiles), pixel_sizes)

    def fit(self, data: LabelledImages, deploy: bool = True) -> Level | None:
        if not self.encoder.fixed_statistics:
            if self.task.numeric:
                trained = data.train_targets
                assign(self.head, target_centre=trained.mean(), target_scale=trained.std() or 1)
            return None
        ids = data.split.ids("train")
        tiles = data.images.table.iloc[ids]
        level = data.split.test_level
        runs, extractor = head_rows(tiles, level), self._extractor()
        features = extract(data.images, extractor, ids, runs)
        rows, views = tiles.iloc[np.unique(runs, return_index=True)[1]], None
        if self.closed_form and self.settings.uses_views:
            if self._views is None or self._views.images is not data.images:
                self._views = ViewSource(data.images)
            views = self._views.views(extractor, ids, runs)
        unknown = deploy or bool(data.images.table["pixel_size"].isna().any())
        level = self.head.solve(
            features, rows, level, self.settings.class_weighting, views, unknown
        )
        if deploy and self.closed_form:
            self.fit_novelty(data)
            if self.task.may_mix:
                self.cell_head.fit(data, partial(self.cells, None, data.images))
        return level

    def calibrate(self, features: np.ndarray, data: LabelledImages, ids: np.ndarray) -> Level:
        """After gradient steps, set confidence and familiarity anew from validation tiles."""
        tiles, level = data.images.table.iloc[ids], data.split.val_level
        self.head.calibrate(self.raw(features, tiles).cpu().numpy(), tiles, level)
        self.fit_novelty(data, features)
        return level

    def embed(self, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        return extract(images, self._extractor(), ids)

    def cells(self, features: np.ndarray | None, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        if not self.closed_form:
            return super().cells(features, images, ids)
        return extract(images, self._extractor().by_product(CELLS), ids)

    def find_mixtures(self, outputs: Outputs, images: ImageSet) -> dict[str, np.ndarray]:
        if not self.closed_form:
            return super().find_mixtures(outputs, images)
        if not self.cell_head.values:
            return {}
        shares = np.empty((0, self.task.n_outputs))
        if len(images.manifest):
            scores = self.cell_head.scores(self.cells(None, images, images.ids))
            shares = tile_shares(images, images.table, scores)
        mixed = is_mixed(shares, self.cell_head.values["usual"])
        if len(shares):
            # Whole tiles are the better witness, so shares that contradict them are withheld.
            predicted = outputs.by_micrograph(images.table).values.argmax(axis=1)
            shares[~mixed & (shares.argmax(axis=1) != predicted)] = np.nan
        return {"mixed": mixed, **dict(zip(self.task.columns("share"), shares.T, strict=True))}

    @torch.no_grad()
    def raw(self, features: np.ndarray, tiles: pd.DataFrame) -> Tensor:
        """Return `head.raw` of tiles' features, a few at a time since standardising copies them."""
        device, inputs = (
            self.head.centre.device,
            (features, tiles["pixel_size"].to_numpy("float32")),
        )
        chunks = [
            self.head.raw(*(torch.tensor(values[span], device=device) for values in inputs))
            for span in spans(len(features), _MAX_ROWS)
        ]
        return torch.cat(chunks)

    def outputs(self, features: np.ndarray, images: ImageSet, ids: np.ndarray) -> Outputs:
        tiles = images.table.iloc[ids]
        values = self.head.calibrated(self.raw(features, tiles)).cpu().numpy()
        return Outputs(
            values, not self.task.numeric, self.head.margins(tiles["pixel_size"].to_numpy())
        )

    def prepare_steps(self, labels: np.ndarray, precision: str) -> None:
        """Get ready for a Trainer's batches, given the training tiles' encoded targets."""
        accelerate(self.encoder, precision)
        if not self.task.numeric and len(labels):
            weights = class_weights(labels, self.task, self.settings.class_weighting)
            self.class_weights.copy_(torch.from_numpy(weights))

    def raw_from_prefix(self, *state: Tensor) -> Tensor:
        """Return `head.raw` of what `encoder.prefix` gave. This is all that a step trains."""
        return self.head.raw(self.encoder.suffix(list(state)))

    def loss(self, raw: Tensor, targets: Tensor) -> Tensor:
        """Return the mean loss of `head.raw`'s outputs, given encoded targets."""
        if self.task.numeric:
            return F.mse_loss(
                raw[:, 0], (targets - self.head.target_centre) / self.head.target_scale
            )
        return F.cross_entropy(raw, targets, self.class_weights)

    def cache_key(self) -> Any:
        return self._extractor().keys[0], self.settings

    def _extractor(self) -> Extractor:
        if self.encoder.learns:
            return encoder_extractor(self.encoder, self.precision)
        # Its key is a hash of all the weights, which every fold would otherwise compute again.
        if self._frozen_extractor is None:
            self._frozen_extractor = encoder_extractor(self.encoder, self.precision, cells=True)
        return self._frozen_extractor


def head_rows(tiles: pd.DataFrame, level: Level) -> np.ndarray:
    """Number the rows that a head is solved on: tiles, or runs of them where they are too many.

    The head is linear, so a run's mean features give its mean output. For new specimens a row is a
    whole micrograph, since what tells its tiles apart would only distract.
    """
    micrographs = tiles.groupby("micrograph")
    runs = max(1, _MAX_ROWS // micrographs.ngroups) if len(tiles) > _MAX_ROWS else len(tiles)
    runs = 1 if level == "specimen" else runs
    run = micrographs.cumcount() * runs // micrographs["tile"].transform("size")
    return tiles.groupby(["micrograph", run]).ngroup().to_numpy()
