"""A checkpoint applied to new micrographs."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from texture_lightning.checkpoint import build_network, load_checkpoint
from texture_lightning.console import progress
from texture_lightning.data.datasets.folder import find_images
from texture_lightning.data.io.options import DataBar
from texture_lightning.data.io.reader import micrograph_from_array, read_micrograph
from texture_lightning.errors import InputError
from texture_lightning.evaluation.calibration import Familiarity
from texture_lightning.evaluation.closed_form import head_outputs
from texture_lightning.evaluation.predictions import Outputs, to_predictions
from texture_lightning.hardware import Precision, best_precision, choose_device, named_precision
from texture_lightning.networks.inference import encode

Image = str | PathLike[str] | np.ndarray

# Scale bars are read to a pixel or so, which moves a pixel size by a few percent.
_SCALE_TOLERANCE = 1.05
_READ_AHEAD_PIXELS = 2**22


@dataclass(frozen=True)
class Prepared:
    """An image at the model's scale, or why it couldn't be read."""

    image: np.ndarray | None = None
    pixel_size: float = np.nan
    error: str = ""


@dataclass(frozen=True)
class Reading:
    """What the model makes of one image: each tile's outputs, and whether it is unfamiliar."""

    prepared: Prepared
    tile_values: np.ndarray
    unfamiliar: bool | None = None


class Predictor:
    """Predicts micrographs with a checkpoint, prepared as its training images were.

    Example:
        >>> Predictor("checkpoints/run/best.ckpt").predict(["a.tif", "b.tif"])  # doctest: +SKIP

    Args:
        ckpt_path: A checkpoint that `fit` or `compare` wrote.
        device: Where to run; a GPU if there is one.
        precision: None suits the device.
        data_bar: Overrides how the data bar was found in training.
    """

    def __init__(
        self,
        ckpt_path: str | PathLike[str],
        device: str | torch.device | None = None,
        precision: Precision | None = None,
        data_bar: DataBar | None = None,
    ) -> None:
        checkpoint, self.card = load_checkpoint(Path(ckpt_path))
        self.device = torch.device(device) if device else choose_device()
        trained_at = checkpoint["settings"].get("trainer", {}).get("precision")
        exact = trained_at and named_precision(trained_at) == "32-true"
        self.precision = precision or ("32-true" if exact else best_precision(self.device))
        self.network = build_network(checkpoint["hyper_parameters"], self.card, "random")
        self.network.load_state_dict(
            {key.removeprefix("network."): value for key, value in checkpoint["state_dict"].items()}
        )
        self.network.requires_grad_(False).eval().to(self.device)
        self.preparation = self.card.preparation
        if data_bar is not None:
            reading = replace(self.preparation.reading, data_bar=data_bar)
            self.preparation = replace(self.preparation, reading=reading)
        head = self.network.head
        self._familiar = Familiarity(
            head.familiar_centre.cpu().numpy(),
            head.familiar_axes.cpu().numpy(),
            head.familiar_limit.item(),
        )

    def predict(
        self, images: Image | Iterable[Image], pixel_size: float | None = None
    ) -> pd.DataFrame:
        """Return one row an image, as in `predictions.csv`. A fault goes in its `error` column.

        Args:
            images: Files, folders or arrays.
            pixel_size: Micrometres a pixel, for images that don't say.
        """
        listed: list[Image] = []
        for image in [images] if isinstance(images, str | PathLike | np.ndarray) else images:
            is_folder = not isinstance(image, np.ndarray) and Path(image).is_dir()
            listed += find_images(image) if is_folder else [image]  # type: ignore[arg-type]
        names = [
            f"array {n}" if isinstance(i, np.ndarray) else str(i) for n, i in enumerate(listed)
        ]
        readings = self.read([(image, np.nan) for image in listed], pixel_size)
        return self.table(names, [without_image(reading) for reading in readings])

    def read(
        self, images: list[tuple[Image, float]], pixel_size: float | None = None
    ) -> Iterator[Reading]:
        """Yield a reading of each image, given with a pixel size that overrides its own, or NaN."""
        if pixel_size is not None and not pixel_size > 0:
            raise InputError(f"--pixel_size is {pixel_size}. Give micrometres a pixel, above 0.")
        remaining = iter(progress(images, "Predicting"))
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._prepare_some, remaining, pixel_size)
            while batch := coming.result():
                coming = reader.submit(self._prepare_some, remaining, pixel_size)
                yield from self._read_batch(batch)

    def table(self, names: list[str], readings: list[Reading]) -> pd.DataFrame:
        """Tabulate readings. An image's outputs are the mean of its tiles'."""
        task = self.card.task
        means = np.array([reading.tile_values.mean(axis=0) for reading in readings])
        outputs = Outputs(
            means.reshape(-1, task.n_outputs), not task.numeric, self.network.head.margin.item()
        )
        table = to_predictions(outputs, task)
        errors = pd.Series([reading.prepared.error for reading in readings], dtype=str)
        table = table.mask(errors != "", axis=0)
        table.insert(0, "path", names)
        flags = pd.array([reading.unfamiliar for reading in readings], dtype="boolean")
        return table.assign(unfamiliar=flags, error=errors)

    def tiles(self, image: np.ndarray) -> Iterator[np.ndarray]:
        """Cut a prepared image into its tiles."""
        corners = self.preparation.corners(*image.shape[:2])
        return (self.preparation.tile(image, *corner) for corner in corners)

    def _prepare_some(
        self, images: Iterator[tuple[Image, float]], default: float | None
    ) -> list[Prepared]:
        batch, pixels = [], 0
        while pixels < _READ_AHEAD_PIXELS and (job := list(islice(images, 1))):
            batch.append(prepared := self._prepare(*job[0], default))
            size = (self.preparation.tile_size or 0) ** 2
            pixels += size if prepared.image is None else max(prepared.image.size, size)
        return batch

    def _prepare(self, image: Image, given: float, default: float | None) -> Prepared:
        try:
            if isinstance(image, np.ndarray):
                micrograph = micrograph_from_array(image, self.preparation.reading.data_bar)
            else:
                micrograph = read_micrograph(image, self.preparation.reading.data_bar)
            size = given if given > 0 else micrograph.pixel_size or default or np.nan
            if self.preparation.resample_to is not None and np.isnan(size):
                raise InputError(
                    f"The pixel size is unknown, and this model resamples to "
                    f"{self.preparation.resample_to:g} um a pixel. Give it with --pixel_size."
                )
            return Prepared(self.preparation.image(micrograph.pixels, size), size)
        except InputError as error:
            return Prepared(error=str(error))

    def _read_batch(self, batch: list[Prepared]) -> Iterator[Reading]:
        cut = [[] if one.image is None else list(self.tiles(one.image)) for one in batch]
        tiles = [tile for own in cut for tile in own]
        head, task = self.network.head, self.card.task
        features = encode(self.network.encoder, tiles, self.precision)[0] if tiles else np.empty(0)
        ends = np.cumsum([len(own) for own in cut])[:-1]
        for prepared, own in zip(batch, np.split(features, ends), strict=True):
            if prepared.error:
                yield Reading(prepared, np.zeros((1, task.n_outputs)))
                continue
            mean = head.standardise(torch.tensor(own.mean(axis=0), device=self.device))
            strange = self._familiar.distance(mean.cpu().numpy()[None])[0] > self._familiar.limit
            unfamiliar = bool(strange) or self._off_scale(prepared.pixel_size)
            yield Reading(prepared, head_outputs(head, own, task).values, unfamiliar)

    def _off_scale(self, pixel_size: float) -> bool:
        least, greatest = self.card.pixel_sizes or (0, np.inf)
        return bool(
            pixel_size * _SCALE_TOLERANCE < least or pixel_size > greatest * _SCALE_TOLERANCE
        )


def without_image(reading: Reading) -> Reading:
    """Let go of a reading's pixels."""
    return replace(reading, prepared=replace(reading.prepared, image=None))
