"""A descriptor and its classifier on one fold."""

from dataclasses import replace

import numpy as np

from texture_lightning.data.labelled import LabelledImages
from texture_lightning.descriptors.extraction import extract
from texture_lightning.errors import InputError
from texture_lightning.evaluation.baselines import (
    fitted_extractor,
    make_descriptor,
    training_sample,
)
from texture_lightning.evaluation.classifiers import fit_predict, out_of_bag
from texture_lightning.evaluation.lda import lda_leave_one_out
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.report.figures import spread_sample
from texture_lightning.workflows.comparison.methods import Method

# Beyond this, more trees change a score by less than another repeat of the folds does.
DEFAULT_TREES = 200


class DescriptorRunner:
    """Computes features once for all folds, unless the descriptor learns."""

    def __init__(self, method: Method) -> None:
        self.descriptor = make_descriptor(method["descriptor"]) if "descriptor" in method else None
        self.classifier = method.get("classifier", "forest")
        self.trees = method.get("trees", DEFAULT_TREES)
        self._features: np.ndarray | None = None
        self._learned_on = np.empty(0)
        self._seed = 0

    def identity(self, data: LabelledImages) -> object:
        """Return all that decides this method's outputs, beside the data."""
        self._seed = data.seed
        return self.descriptor and self.descriptor.cache_key(), self.classifier, self.trees

    def predict(self, data: LabelledImages, key: str) -> Outputs:
        """Predict the test tiles or, if there are none, each training tile from the others."""
        features, held = self._all_features(data), data.split.ids("test")
        if len(held):
            train = training_sample(data)
            known = features[train], data.targets[train]
            return fit_predict(
                self.classifier, *known, features[held], data.task, data.seed, self.trees
            )
        if self.classifier == "forest":
            return out_of_bag(features, data.targets, data.task, data.seed, self.trees)
        if data.task.numeric:
            raise InputError("Leave-one-out LDA needs classes. Use protocol folds for a number.")
        return Outputs(lda_leave_one_out(features, data.targets), logits=True)

    def sample_features(self, data: LabelledImages, key: str) -> tuple[np.ndarray, np.ndarray]:
        """Return some tiles' ids and features, to embed."""
        ids = spread_sample(len(data.images.table))
        return ids, self._all_features(data)[ids]

    def _all_features(self, data: LabelledImages) -> np.ndarray:
        ids, train = np.arange(len(data.images.table)), data.split.ids("train")
        if self.descriptor is None:
            return np.empty((len(ids), 0))
        stale = self.descriptor.learns and not np.array_equal(train, self._learned_on)
        if self._features is None or stale:
            # One seed for all repeats, so that those on the same tiles can share a dictionary.
            extractor = fitted_extractor(
                self.descriptor, replace(data, seed=self._seed), keep=False
            )
            self._features, self._learned_on = extract(data.images, extractor, ids), train
        return self._features
