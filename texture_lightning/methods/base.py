"""The one interface of baselines, rows of `compare` and deployed models."""

from typing import Any

import numpy as np
import torch
from torch import nn

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.task import Task
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.methods.novelty import Novelty


class Method(nn.Module):
    """Learns from training tiles and predicts others.

    It is saved and loaded through its `state_dict`, which holds tensors and plain values only.

    Attributes:
        task: What it predicts.
        novelty: What its training micrographs looked like.
        precision: What a network in it computes in.
    """

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task, self.novelty, self.precision = task, Novelty(), "32-true"

    @property
    def closed_form(self) -> bool:
        """Whether `fit` leaves nothing to be learned by gradient descent."""
        return True

    @property
    def margin(self) -> float:
        """Half the width of a number's 95% prediction interval, on the modelled scale."""
        return np.nan

    def run_in(self, precision: str | None, device: torch.device) -> None:
        """Get ready to compute on `device`, in `precision` or else in what suits the device."""
        raise NotImplementedError

    def fit(self, data: LabelledImages, deploy: bool = True) -> Level | None:
        """Learn anew from the training tiles, and return the level it is calibrated on, if any.

        Without `deploy`, what only a saved model needs is skipped.
        """
        raise NotImplementedError

    def embed(self, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        """Return (tiles, width) features of the ascending tile `ids`."""
        raise NotImplementedError

    def outputs(self, features: np.ndarray, images: ImageSet, ids: np.ndarray) -> Outputs:
        """Return the outputs for the tiles `ids`, whose `features` are at hand."""
        raise NotImplementedError

    def predict(self, images: ImageSet, ids: np.ndarray) -> Outputs:
        """Return the outputs for the ascending tile `ids`."""
        return self.outputs(self.embed(images, ids), images, ids)

    def cache_key(self) -> Any:
        """Return all that decides what `fit` learns, beside the data."""
        raise NotImplementedError
