"""A checkpoint applied to new micrographs."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from texture_lightning.checkpoint.file import Checkpoint
from texture_lightning.checkpoint.settings import as_trusted, stored_settings
from texture_lightning.console import log, progress
from texture_lightning.data.averaging import average_tiles
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.options import DataBar
from texture_lightning.data.sources import Images, Masks, list_images
from texture_lightning.errors import InputError
from texture_lightning.evaluation.predictions import Outputs, to_predictions
from texture_lightning.hardware import Precision, choose_device, named_precision
from texture_lightning.methods.mixtures import mixed_note
from texture_lightning.methods.novelty import Finding
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.parallel import one_ahead, spans
from texture_lightning.report.reference import limit_sentence

# All tiles' features of so many files are in memory at once.
_FILES_AT_ONCE = 128

Draw = Callable[[ImageSet, Outputs, list[Finding]], None]


class Predictor:
    """Predicts micrographs with a checkpoint, prepared as its training images were.

    Example:
        >>> Predictor("checkpoints/run/best.ckpt").predict(["a.tif", "b.tif"])  # doctest: +SKIP

    Args:
        ckpt_path: A checkpoint that `fit` or `compare` wrote.
        device: Where to run; a GPU if there is one.
        precision: None suits the device.
        data_bar: Overrides how the data bar was found in training.
        trust: Comma-separated class paths of your own that the checkpoint may import.
        channel: Overrides the channel that was read in training, counted from 1.
    """

    def __init__(
        self,
        ckpt_path: str | Path,
        device: str | torch.device | None = None,
        precision: Precision | None = None,
        data_bar: DataBar | None = None,
        trust: str = "",
        channel: int | None = None,
    ) -> None:
        checkpoint = Checkpoint.load(ckpt_path)
        # How it was trained plays no part here, and needs no trust.
        model = checkpoint.settings["model"] | {"optimizer": None, "scheduler": None}
        settings = checkpoint.settings | {"model": model}
        settings = stored_settings(settings, checkpoint.path, as_trusted(trust), "predict")
        self.card = checkpoint.card
        self.preparation = self.card.preparation.with_reading(data_bar=data_bar, channel=channel)
        self.device = torch.device(device or choose_device())
        choose_device(self.device.type, (self.device.index or 0) + 1)  # refuses one that is missing
        trained_at = settings["trainer"].get("precision")
        exact = trained_at and named_precision(trained_at) == "32-true"
        self.method = checkpoint.method(ModelSettings(**settings["model"]))
        self.method.requires_grad_(False).eval()
        self.method.run_in(precision or ("32-true" if exact else None), self.device)
        self._introduced = False

    def predict(
        self, images: Images, pixel_size: float | None = None, exclude: Masks = None
    ) -> pd.DataFrame:
        """Return one row a micrograph, as in `predictions.csv`. A fault goes in its `error` column.

        Args:
            images: Files, folders or arrays.
            pixel_size: Micrometres a pixel, for images that don't say.
            exclude: A folder of masks named like the images, or an array for each image.
                Pixels that aren't 0 are ignored.
        """
        table = self.apply(list_images(images, as_given=True, exclude=exclude), pixel_size)
        self.log_notes(table)
        return table.drop(columns=["specimen", "pixel_size"]).reset_index(drop=True)

    def embed(
        self, images: Images, pixel_size: float | None = None, exclude: Masks = None
    ) -> np.ndarray:
        """Return (micrographs, width) features: the mean over its tiles of what the model reads.

        Raises:
            InputError: If an image can't be read.
        """
        listing, means = list_images(images, as_given=True, exclude=exclude), []
        for _, read in self._read(listing, pixel_size):
            means.append(average_tiles(self.method.embed(read, read.ids), read.table))
        return np.concatenate(means)

    def apply(
        self,
        listing: pd.DataFrame,
        pixel_size: float | None = None,
        draw: Draw | None = None,
    ) -> pd.DataFrame:
        """Predict a manifest. Each micrograph's row keeps its index, `specimen` and `pixel_size`.

        Args:
            listing: The manifest.
            pixel_size: As for `predict`.
            draw: Called with each batch of images, its tiles' outputs and its novelty findings.
        """
        if pixel_size is not None and not pixel_size > 0:
            raise InputError(f"--pixel_size is {pixel_size}. Give micrometres a pixel, above 0.")
        tables = []
        for span, images in self._read(listing, pixel_size, keep_going=True):
            table = self._tabulate(images, draw)
            tables.append(table.set_index(listing.index[span][table.pop("listed")]))
        return pd.concat(tables)

    def log_notes(self, table: pd.DataFrame) -> None:
        """Say how far the rows that `apply` gave can be trusted, and the model itself only once."""
        sizes = table["pixel_size"][table["error"] == ""]
        card = self.card
        if not self._introduced:
            self._introduced = True
            for note in (*card.skill_note(), *card.calibration_note()):
                log.warning(note)
            if card.task.reference:
                log.warning(limit_sentence(self.method, card.calibrated_on))
        for note in (*card.scale_notes(sizes), *mixed_note(table)):
            log.warning(note)

    def _read(
        self, listing: pd.DataFrame, pixel_size: float | None, keep_going: bool = False
    ) -> Iterator[tuple[slice, ImageSet]]:
        """Yield batches of a manifest. The next one is decoded while the network has this one."""

        def read(span: slice) -> tuple[slice, ImageSet]:
            return span, ImageSet.read(listing[span], self.preparation, pixel_size, keep_going)

        batches = spans(len(listing), _FILES_AT_ONCE)
        return progress(one_ahead(read, batches), "Predicting", len(batches))

    def _tabulate(self, images: ImageSet, draw: Draw | None) -> pd.DataFrame:
        task, manifest = self.card.task, images.manifest
        outputs, findings = Outputs(np.empty((0, task.n_outputs))), []
        tiles = outputs
        if len(manifest):
            features = self.method.embed(images, images.ids)
            tiles = self.method.outputs(features, images, images.ids)
            outputs = tiles.by_micrograph(images.table)
            findings = self.method.find_novelty(features, images, images.ids)
            if draw:
                draw(images, tiles, findings)
        novelty = np.array([found.novelty for found in findings], float)
        flags = pd.array((novelty > 1) | self.card.off_scale(manifest["pixel_size"]), "boolean")
        predicted = to_predictions(outputs, task).assign(novelty=novelty, unfamiliar=flags)
        rows = pd.concat([manifest, images.failed], ignore_index=True)
        mixtures = pd.DataFrame(self.method.find_mixtures(tiles, images))
        mixtures = mixtures.astype({"mixed": "boolean"} if "mixed" in mixtures else {})
        parts = predicted, rows[["error"]], mixtures, rows[["specimen", "pixel_size", "listed"]]
        table = pd.concat([rows[["path"]], *parts], axis=1)
        table["error"] = table["error"].str.replace("--data.", "--")  # as predict spells them
        return table.sort_values("listed", kind="stable")
