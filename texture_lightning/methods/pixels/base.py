"""What all methods of masks share: cached maps, and the fractions and errors counted from them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from texture_lightning.console import progress
from texture_lightning.data.cache import content_key
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled_views import UNLABELLED
from texture_lightning.data.pixel_labels import class_mask, has_labels
from texture_lightning.data.task import Task
from texture_lightning.evaluation.fractions import fraction_errors, micrograph_margins
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.methods.arrays import Arrays
from texture_lightning.methods.base import Method
from texture_lightning.parallel import spans
from texture_lightning.ranks import divide

_ROWS_AT_ONCE = 512


class PixelMethod(Method):
    """Maps whole micrographs, each of which is one tile. Its outputs are the classes' fractions.

    Attributes:
        held_out: How far its fractions were off on images that it didn't learn from.
    """

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.held_out = Arrays()
        self.unused = nn.Parameter(torch.zeros(()))  # a Trainer needs something to step

    def classify(self, image: np.ndarray) -> np.ndarray:
        """Return the (height, width) uint8 class indices of a prepared image."""
        raise NotImplementedError

    def state_key(self) -> str:
        """Return a hash of all that `classify` depends on."""
        raise NotImplementedError

    def mapper(self, images: ImageSet) -> Callable[[int], np.ndarray]:
        """Return the function from a micrograph to its cached map, until the method next learns."""
        state = self.state_key()
        return lambda row: images.cache.fetch(
            content_key("map", state, images.key(row)), lambda: self.classify(images.image(row))
        )

    @property
    def specimen_errors(self) -> np.ndarray | None:
        """The (held-out specimens, classes) errors of its fractions, if they were measured."""
        return self.held_out.values.get("errors")

    def note_errors(self, confusions: np.ndarray, groups: np.ndarray) -> None:
        """Keep the errors in held-out images' (images, true, mapped) counts, from whole masks."""
        self.held_out.values = {}
        if len(confusions):
            self.held_out.values["errors"] = fraction_errors(confusions, groups)
            self.held_out.values["margins"] = micrograph_margins(confusions, groups)

    def embed(self, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        counts = self._count(images, ids, lambda row: images.valid(row).view(np.int8) - 1, 1)[:, 0]
        return counts / counts.sum(axis=1, keepdims=True)

    def outputs(self, features: np.ndarray, images: ImageSet, ids: np.ndarray) -> Outputs:
        margins = np.broadcast_to(self.held_out.values.get("margins", np.nan), features.shape)
        if not has_labels(images):
            return Outputs(features, margin=margins)
        # The first row is of unlabelled pixels.
        n_rows = self.task.n_outputs + 1
        counts = self._count(images, ids, lambda row: class_mask(images, row) - UNLABELLED, n_rows)
        return Outputs(features, margin=margins, confusions=counts)

    def _count(
        self, images: ImageSet, ids: np.ndarray, kinds_of: Callable[[int], np.ndarray], n_kinds: int
    ) -> np.ndarray:
        """Count each image's pixels by (kind, mapped class), leaving out negative kinds."""
        mapped, n = self.mapper(images), self.task.n_outputs

        def count(micrograph: int) -> np.ndarray:
            classes, kinds = mapped(micrograph), kinds_of(micrograph)
            total = np.zeros(n_kinds * n, np.int64)
            for rows in spans(len(classes), _ROWS_AT_ONCE):
                cells = kinds[rows].astype(np.int32) * n + classes[rows]
                total += np.bincount(cells[kinds[rows] >= 0], minlength=len(total))
            return total.reshape(n_kinds, n)

        def work(own: Any) -> list[np.ndarray]:
            return [count(micrograph) for micrograph in progress(own, "Mapping")]

        return np.stack(divide(ids.tolist(), work))
