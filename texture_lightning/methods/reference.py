"""A model of good material only."""

import numpy as np
import torch
from torch import nn

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.groups import Level
from texture_lightning.errors import InputError
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.methods.base import Method


class ReferenceMethod(Method):
    """Learns nothing but novelty, on the features of `source`, which stays unfitted.

    Every tile's output is its micrograph's novelty.
    """

    def __init__(self, source: Method) -> None:
        super().__init__(source.task)
        if not source.closed_form:
            raise InputError(
                "With one class there is nothing to train a network on. Drop --model.freeze, "
                "--model.solve_head and any pooling that learns, or add another class."
            )
        self.source, self.by_angle = source.requires_grad_(False), source.by_angle
        self.unused = nn.Parameter(torch.zeros(()))  # a Trainer needs something to optimise

    def run_in(self, precision: str | None, device: torch.device) -> None:
        self.to(device).source.run_in(precision, device)
        self.precision = self.source.precision

    def fit(self, data: LabelledImages, deploy: bool = True) -> Level | None:
        self.source.learn_features(data)
        level = self.fit_novelty(data)
        if np.isinf(self.novelty.values["limits"]).any():
            raise InputError(
                "The limit can't be set, as training has only one field of view. Add micrographs "
                "of good material; 40 or more give a useful limit."
            )
        return level

    def embed(self, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        return self.source.embed(images, ids)

    def cells(self, features: np.ndarray | None, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        return self.source.cells(features, images, ids)

    def outputs(self, features: np.ndarray, images: ImageSet, ids: np.ndarray) -> Outputs:
        novelty = [found.novelty for found in self.find_novelty(features, images, ids)]
        owners = np.unique(images.table["micrograph"].iloc[ids], return_inverse=True)[1]
        return Outputs(np.array(novelty)[owners, None])

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        raise InputError("A reference model judges whole micrographs, not tiles. Use Predictor.")
