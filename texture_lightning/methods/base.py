"""The one interface of baselines, rows of `compare` and deployed models."""

from typing import Any

import numpy as np
import torch
from torch import nn

from texture_lightning.data.averaging import average_tiles
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.splitting.splits import Part
from texture_lightning.data.task import Task
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.methods.cells import micrograph_cells, thinned
from texture_lightning.methods.mixtures import mixed_by_tiles
from texture_lightning.methods.novelty import FALSE_ALARMS, Finding, Novelty, known_sample


class Method(nn.Module):
    """Learns from training tiles and predicts others.

    It is saved and loaded through its `state_dict`, which holds tensors and plain values only.

    Attributes:
        task: What it predicts.
        novelty: What its training micrographs looked like.
        precision: What a network in it computes in.
        false_alarms: The share of new specimens' micrographs that novelty may flag.
        by_angle: Whether novelty compares its features by direction, as suits a network's.
    """

    false_alarms, by_angle = FALSE_ALARMS, True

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

    def learn_features(self, data: LabelledImages) -> None:
        """Learn whatever `embed` needs from the training tiles, without their targets."""

    def embed(self, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        """Return (tiles, width) features of the ascending tile `ids`."""
        raise NotImplementedError

    def outputs(self, features: np.ndarray, images: ImageSet, ids: np.ndarray) -> Outputs:
        """Return the outputs for the tiles `ids`, whose `features` are at hand."""
        raise NotImplementedError

    def predict(self, images: ImageSet, ids: np.ndarray) -> Outputs:
        """Return the outputs for the ascending tile `ids`."""
        return self.outputs(self.embed(images, ids), images, ids)

    def cells(self, features: np.ndarray | None, images: ImageSet, ids: np.ndarray) -> np.ndarray:
        """Return (tiles, n, n, width) vectors for novelty. Without maps, a tile is one cell."""
        return thinned(self.embed(images, ids) if features is None else features)[:, None, None]

    def fit_novelty(self, data: LabelledImages, val_features: np.ndarray | None = None) -> Level:
        """Learn what the training micrographs look like, and return what the limit held out.

        A network in training gives `val_features` instead, as it has seen the training tiles.
        """
        part: Part = "train" if val_features is None else "val"
        ids, level = data.split.ids(part), data.split.level(part)
        chosen, groups, level = known_sample(data.images.table.iloc[ids], level)
        features = None if val_features is None else val_features[ids.searchsorted(chosen)]
        known = micrograph_cells(self.cells(features, data.images, chosen), data.images, chosen)
        self.novelty.fit(list(known), groups, self.false_alarms, self.by_angle)
        return level

    def find_novelty(
        self, features: np.ndarray, images: ImageSet, ids: np.ndarray
    ) -> list[Finding]:
        """Return a finding for each micrograph of the tiles `ids`, whose `features` are at hand."""
        tiles = images.table.iloc[ids]
        if not self.novelty.values:
            return [Finding(np.nan)] * tiles["micrograph"].nunique()
        if "axes" in self.novelty.values:
            return self.novelty.find_as_format_1(average_tiles(features, tiles))
        return self.novelty.find(micrograph_cells(self.cells(features, images, ids), images, ids))

    def find_mixtures(self, outputs: Outputs, images: ImageSet) -> dict[str, np.ndarray]:
        """Return each micrograph's `mixed` flag, by column, given the `outputs` of all tiles."""
        if not self.task.may_mix:
            return {}
        if not len(images.manifest):
            return {"mixed": np.empty(0, bool)}
        return {"mixed": mixed_by_tiles(outputs, images)}

    def cache_key(self) -> Any:
        """Return all that decides what `fit` learns, beside the data."""
        raise NotImplementedError
