"""A descriptor, or a frozen network used as one, with a classifier."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from texture_lightning import descriptors
from texture_lightning.components import Component, build
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.task import Task
from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.extraction import (
    Extractor,
    descriptor_extractor,
    extract,
    fitted_on,
)
from texture_lightning.descriptors.network import encoder_extractor
from texture_lightning.errors import InputError
from texture_lightning.evaluation.calibration import prediction_margin
from texture_lightning.evaluation.lda import lda_leave_one_out
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.hardware import best_precision
from texture_lightning.methods.arrays import Arrays, is_array
from texture_lightning.methods.base import Method
from texture_lightning.methods.classifiers import (
    Classifier,
    apply_classifier,
    fit_classifier,
    out_of_bag,
)
from texture_lightning.methods.map_memo import MapMemo
from texture_lightning.networks.encoder import Encoder

# A forest's time and memory grow faster than its accuracy beyond this many rows.
MAX_TRAINING_TILES = 4000


class DescriptorMethod(Method):
    """Fixed features of each tile, and one of the papers' classifiers.

    Args:
        source: What gives the features. None gives none, for the majority vote.
        task: What is predicted.
        classifier: What learns from the features.
        trees: Trees in a forest.
        seed: Of a dictionary. It stays the same over repeats, so that they can share one.
        precision: Of a network, whatever `run_in` is told.
    """

    _margin: torch.Tensor

    def __init__(
        self,
        source: Descriptor | Encoder | None,
        task: Task,
        classifier: Classifier,
        trees: int,
        seed: int = 0,
        precision: str | None = None,
    ) -> None:
        super().__init__(task)
        self.source, self.classifier, self.trees, self.seed = source, classifier, trees, seed
        self.dictionary, self.learned = Arrays(), Arrays()
        self.register_buffer("_margin", torch.tensor(torch.nan))
        self.unused = nn.Parameter(torch.zeros(()))  # a Trainer needs something to optimise
        self._own_precision, self.by_angle = precision, isinstance(source, Encoder)
        self._dictionary_tiles: tuple[ImageSet, list[int]] | None = None
        self._maps: MapMemo | None = None
        self._memo: tuple[ImageSet, np.ndarray, np.ndarray] | None = None

    @property
    def margin(self) -> float:
        return self._margin.item()

    def run_in(self, precision: str | None, device: torch.device) -> None:
        self.to(device).precision = self._own_precision or precision or best_precision(device)

    def fit(self, data: LabelledImages, deploy: bool = True) -> None:
        self.learn_features(data)
        ids = training_sample(data)
        features = self.embed(data.images, ids)
        self.learned.values = fit_classifier(
            self.classifier, features, data.targets[ids], self.task, data.seed, self.trees
        )
        if deploy:
            _require_plain(self.dictionary.values, self.source)
        if deploy and self.source is not None:
            self.fit_novelty(data)

    def predict_each_from_the_others(self, data: LabelledImages) -> Outputs:
        """Return every tile's out-of-bag vote or, for LDA, its leave-one-out prediction."""
        self.learn_features(data)
        features = self.embed(data.images, data.images.ids)
        if self.classifier == "forest":
            return out_of_bag(features, data.targets, self.task, data.seed, self.trees)
        if self.task.numeric:
            raise InputError("Leave-one-out LDA needs classes. Use protocol folds for a number.")
        return Outputs(lda_leave_one_out(features, data.targets), logits=True)

    def embed(self, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        if self.source is None:
            return np.empty((len(ids), 0))
        # Hundreds of folds may ask for the same tiles.
        memo = self._memo if self._memo and self._memo[0] is images else None
        if len(missing := np.setdiff1d(ids, memo[1] if memo else ids[:0])):
            known, rows = missing, self._extract(images, missing)
            if memo:
                known, order = np.unique(np.r_[memo[1], known], return_index=True)
                rows = np.concatenate([memo[2], rows])[order]
            self._memo = memo = images, known, rows
        assert memo is not None
        return memo[2][memo[1].searchsorted(ids)]

    def outputs(self, features: np.ndarray, images: ImageSet, ids: np.ndarray) -> Outputs:
        outputs = apply_classifier(self.classifier, self.learned.values, features, self.task)
        return Outputs(outputs.values, outputs.logits, self.margin)

    def forward(self, tiles: torch.Tensor, pixel_sizes: torch.Tensor | None = None) -> torch.Tensor:
        """Map (n, height, width, channels) grey levels to the classifier's outputs."""
        listed = list(tiles.byte().cpu().numpy())
        rows = self._extractor().compute(listed)[0] if self.source else np.empty((len(tiles), 0))
        outputs = apply_classifier(self.classifier, self.learned.values, rows, self.task)
        return torch.from_numpy(outputs.values)

    def set_margin(self, rows: pd.DataFrame) -> None:
        """Take a number's prediction interval from this method's cross-validated `rows`."""
        errors = self.task.encode(rows["prediction"]) - self.task.encode(rows["target"])
        self._margin.fill_(prediction_margin(errors, rows["group"].to_numpy()))

    def cache_key(self) -> Any:
        source: Any = self.source
        if isinstance(source, Encoder):
            return self._extractor().keys[0], self.classifier, self.trees
        return source and source.cache_key(), self.classifier, self.trees, self.seed

    def _extract(self, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        if self._maps is None:
            return extract(images, self._extractor(), ids)
        assert isinstance(self.source, Descriptor)
        return self._maps.features(self.source.with_learned(self.dictionary.values), images, ids)

    def _extractor(self) -> Extractor:
        if isinstance(self.source, Encoder):
            return encoder_extractor(self.source, self.precision)
        assert self.source is not None
        return descriptor_extractor(self.source.with_learned(self.dictionary.values))

    def learn_features(self, data: LabelledImages) -> None:
        train = data.split.ids("train")
        tiles = data.images, train.tolist()
        if isinstance(self.source, Descriptor) and tiles != self._dictionary_tiles:
            self.dictionary.values = fitted_on(self.source, data.images, train, self.seed).learned()
            # A second dictionary for the same images means folds, which can share the filtering.
            again = self._dictionary_tiles and self._dictionary_tiles[0] is data.images
            if again and self._maps is None and hasattr(self.source, "pool"):
                self._maps = MapMemo()
            self._dictionary_tiles = tiles
            self._memo = None if self.source.learns else self._memo


def make_descriptor(entry: str | Component) -> Descriptor:
    """Build a descriptor from its short name or its class_path."""
    return descriptors.by_name(entry) if isinstance(entry, str) else build(entry, Descriptor)


def training_sample(data: LabelledImages) -> np.ndarray:
    """Return the training tiles, or a seeded sample of every class where they are too many."""
    ids = data.split.ids("train")
    if len(ids) <= MAX_TRAINING_TILES:
        return ids
    # Whole micrographs, since features are computed a micrograph at a time.
    tiles, count = data.images.table.iloc[ids], len(data.images.manifest)
    order = np.random.default_rng(data.seed).random(count)[tiles["micrograph"]]
    strata = np.zeros(len(ids)) if data.task.numeric else data.targets[ids]
    by_class = tiles.assign(order=order).groupby(strata)["order"]
    quota = by_class.transform("size") * MAX_TRAINING_TILES / len(ids)
    return ids[by_class.rank(method="first") <= np.ceil(quota)]


def _require_plain(learned: dict[str, Any], descriptor: object) -> None:
    for name, value in learned.items():
        if not (is_array(value) or isinstance(value, int | float | str | None)):
            raise InputError(
                f"{type(descriptor).__name__} can't be saved without a pickle: its {name} is a "
                f"{type(value).__name__}. Keep what it learns in arrays of numbers."
            )
