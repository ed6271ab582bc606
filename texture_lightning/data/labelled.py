"""Everything that a method needs to learn and be tested."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.splitting.splits import Split
from texture_lightning.data.task import Task


@dataclass(frozen=True)
class LabelledImages:
    """Tiles, what is predicted of them, their split, and the seed of whatever learns from it."""

    images: ImageSet
    task: Task
    split: Split
    seed: int

    @cached_property
    def targets(self) -> np.ndarray:
        """Each tile's encoded target."""
        encoded = self.task.encode(self.images.table["target"])
        return encoded.astype(np.float32) if self.task.numeric else encoded

    @cached_property
    def train_targets(self) -> np.ndarray:
        """The encoded targets of the training tiles."""
        return self.targets[self.split.ids("train")]
