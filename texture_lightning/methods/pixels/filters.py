"""The baseline of masks, as in ilastik and Weka: filter responses with a random forest."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch

from texture_lightning.data.cache import content_key
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.pixel_labels import LABELS, class_mask
from texture_lightning.data.task import Task
from texture_lightning.methods.arrays import Arrays
from texture_lightning.methods.classifiers import Classifier, apply_classifier, fit_classifier
from texture_lightning.methods.pixels.base import PixelMethod
from texture_lightning.parallel import parallel_map, spans

# Every tree is walked for every pixel, and more of them hardly change a map.
MAX_TREES = 50
_TRAINING_PIXELS, _KEPT_PIXELS = 20_000, 5_000
_BLOCK, _MARGIN = 1024, 96
_PIXELS_AT_ONCE = 2**14
Block = tuple[slice, slice]


class PixelClassifier(PixelMethod):
    """A classifier on brightness, gradients and Hessian eigenvalues at six scales."""

    def __init__(self, task: Task, classifier: Classifier, trees: int) -> None:
        super().__init__(task)
        self.classifier, self.trees = classifier, min(trees, MAX_TREES)
        self.learned = Arrays()

    def run_in(self, precision: str | None, device: torch.device) -> None:
        self.to(device)

    def fit(self, data: LabelledImages, deploy: bool = True) -> None:
        ids, rng = data.split.ids("train").tolist(), np.random.default_rng(data.seed)
        parts = []
        for rows in parallel_map(partial(self._sample, data.images), ids):
            parts.append(rows[_some(rows[:, -1], max(_TRAINING_PIXELS // len(ids), 1), rng)])
        rows = np.concatenate(parts)
        self.learned.values = fit_classifier(
            self.classifier, rows[:, :-1], rows[:, -1].astype(int), self.task, data.seed, self.trees
        )

    def classify(self, image: np.ndarray) -> np.ndarray:
        classes = np.empty(image.shape[:2], np.uint8)

        def decide(rows: np.ndarray) -> np.ndarray:
            outputs = apply_classifier(self.classifier, self.learned.values, rows, self.task)
            return outputs.values.argmax(axis=1)

        for block in _blocks(image):
            features = self._features(image, block)
            rows = features.reshape(classes[block].size, -1)
            parts = parallel_map(decide, [rows[span] for span in spans(len(rows), _PIXELS_AT_ONCE)])
            classes[block] = np.concatenate(list(parts)).reshape(features.shape[:2])
        return classes

    def state_key(self) -> str:
        return content_key(self.classifier, *self.learned.values.values())

    def cache_key(self) -> Any:
        return "filters", self.classifier, self.trees

    def _features(self, image: np.ndarray, block: Block) -> np.ndarray:
        if self.classifier == "majority":
            return np.zeros((*image[block].shape[:2], 1), np.float32)
        from skimage.feature import multiscale_basic_features  # every command would wait for it

        # Mirroring keeps a derivative defined on an image that is one pixel wide.
        around = [slice(max(span.start - _MARGIN, 0), span.stop + _MARGIN) for span in block]
        pixels = np.pad(np.atleast_3d(image[tuple(around)]), [(0, 1), (0, 1), (0, 0)], "symmetric")
        responses = multiscale_basic_features(
            pixels.mean(axis=2, dtype=np.float32) / 255, workers=1
        )
        colour = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
        rows, columns = (
            slice(span.start - wide.start, span.stop - wide.start)
            for span, wide in zip(block, around, strict=True)
        )
        return np.dstack([responses[rows, columns], colour[rows, columns]])

    def _sample(self, images: ImageSet, micrograph: int) -> np.ndarray:
        """Return a row of features, and then its class, for some of an image's labelled pixels."""

        def compute() -> np.ndarray:
            image, mask = images.image(micrograph), class_mask(images, micrograph)
            chosen, labelled = np.zeros(mask.shape, bool), np.flatnonzero(mask >= 0)
            rng = np.random.default_rng(0)
            chosen.flat[labelled[_some(mask.ravel()[labelled], _KEPT_PIXELS, rng)]] = True
            parts = [
                np.column_stack([self._features(image, block)[own], mask[block][own]])
                for block in _blocks(image)
                if (own := chosen[block]).any()
            ]
            return np.concatenate(parts)

        inputs = images.key(micrograph), images.manifest[LABELS].iloc[micrograph]
        key = content_key("filters", self.classifier == "majority", inputs)
        return np.array(images.cache.fetch(key, compute))


def _some(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Choose about `count` positions at random, with one of every class among them."""
    drawn = rng.choice(len(labels), min(count, len(labels)), replace=False)
    return np.union1d(drawn, np.unique(labels, return_index=True)[1])


def _blocks(image: np.ndarray) -> list[Block]:
    return list(product(spans(image.shape[0], _BLOCK), spans(image.shape[1], _BLOCK)))
