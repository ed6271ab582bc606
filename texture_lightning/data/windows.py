"""The Dataset of a model of masks: windows, each with some of its labelled pixels."""

from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.labelled_views import labelled_views, labelled_window
from texture_lightning.data.loading import UNAUGMENTED, Batch
from texture_lightning.data.pixel_labels import class_mask
from texture_lightning.data.splitting.splits import Part

_PIXELS = 600
_MIN_WINDOWS = 4


class WindowDataset(Dataset):
    """Random windows that would about cover a part's images. Each is a pure function of the seed.

    A batch's `targets` are (n, pixels, 3): the row, column and class of labelled pixels.
    """

    def __init__(self, data: LabelledImages, part: Part, augmented: bool = False) -> None:
        self.data, self.augmented, ids = data, augmented, data.split.ids(part)
        self.side = data.images.preparation.window or 0
        counts = data.images.shapes[ids].prod(axis=1) // self.side**2
        self.ids = ids.repeat(counts.clip(_MIN_WINDOWS))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int | tuple[int, int]) -> Batch:
        position, view = index if isinstance(index, tuple) else (index, UNAUGMENTED)
        view = view if self.augmented else UNAUGMENTED
        micrograph, images = int(self.ids[position]), self.data.images
        rng = np.random.default_rng([self.data.seed, position, view - UNAUGMENTED])
        source = images.image(micrograph), class_mask(images, micrograph), self.side, rng
        plain = view == UNAUGMENTED
        pixels, labels = labelled_window(*source) if plain else next(labelled_views(*source))
        # Shrinking can lose a thin stroke.
        if labels.max() < 0:
            pixels, labels = labelled_window(*source)
        places = np.argwhere(labels >= 0)
        places = places[rng.integers(len(places), size=_PIXELS)]
        targets = np.column_stack([places, labels[tuple(places.T)]])
        rest: Any = torch.from_numpy(targets), micrograph, view, np.float32(np.nan)
        return Batch(torch.from_numpy(np.atleast_3d(pixels).copy()), *rest)
