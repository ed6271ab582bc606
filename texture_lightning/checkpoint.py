"""What a checkpoint holds beside its weights, and reading one without running anything in it."""

import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch

from texture_lightning.data.io.options import ReadOptions
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.preparation import Preparation
from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.splitting.record import Record, record_split
from texture_lightning.data.task import Task
from texture_lightning.errors import InputError
from texture_lightning.networks.catalogue import build_backbone
from texture_lightning.networks.encoder import Encoder
from texture_lightning.networks.texture_network import TextureNetwork

FORMAT_VERSION = 1


@dataclass
class ModelCard:
    """What a model predicts, from what, and how far it can be trusted.

    Args:
        task: The classes, or the kind of number.
        preparation: How a micrograph becomes its tiles.
        split: Its micrographs and the part that each was in.
        pixel_sizes: The least and greatest pixel size in training, where any is known.
        calibrated_on: What was held out to calibrate it.
        cross_validation: Rows of `results.csv`, for a model that `compare` refitted.
    """

    task: Task
    preparation: Preparation
    split: Record
    pixel_sizes: list[float]
    calibrated_on: Level | None = None
    cross_validation: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, data: LabelledImages) -> "ModelCard":
        """Describe a model that is about to learn from `data`."""
        images = data.images
        trained = images.table["micrograph"].iloc[data.split.ids("train")]
        sizes = images.manifest["pixel_size"].iloc[trained].dropna()
        span = [float(sizes.min()), float(sizes.max())] if len(sizes) else []
        return cls(data.task, images.preparation, record_split(images, data.split), span)

    @classmethod
    def read(cls, checkpoint: dict[str, Any], source: object = "The checkpoint") -> "ModelCard":
        """Take the card from a loaded checkpoint, refusing a foreign or newer one."""
        version = checkpoint.get("format_version") if isinstance(checkpoint, dict) else None
        if not isinstance(version, int):
            raise InputError(
                f"{source} is not a texture-lightning checkpoint. Give a run's best.ckpt, or "
                "pass bare weights to fit as --model.weights."
            )
        if version > FORMAT_VERSION:
            raise InputError(
                f"{source} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade texture-lightning."
            )
        return cls(
            Task(tuple(checkpoint["class_names"]), checkpoint["log_target"]),
            _stored_preparation(checkpoint["preparation"]),
            checkpoint["split"],
            checkpoint["pixel_sizes"],
            checkpoint["calibrated_on"],
            checkpoint["cross_validation"],
        )

    def entries(self) -> dict[str, Any]:
        """Return the card as plain checkpoint entries."""
        return {
            "format_version": FORMAT_VERSION,
            "class_names": list(self.task.class_names),
            "log_target": self.task.log_target,
            "preparation": asdict(self.preparation),
            "split": self.split,
            "pixel_sizes": self.pixel_sizes,
            "calibrated_on": self.calibrated_on,
            "cross_validation": self.cross_validation,
        }

    def calibration_note(self) -> list[str]:
        """Say so if the model's confidence doesn't hold for new specimens."""
        if self.calibrated_on == "specimen":
            return []
        if self.calibrated_on is None:
            return ["The network isn't calibrated, since it was never validated."]
        what = "intervals" if self.task.numeric else "probabilities"
        return [
            f"The network's {what} aren't calibrated for new specimens: they rest on held-out "
            f"{self.calibrated_on}s."
        ]


def _stored_preparation(stored: Mapping[str, Any]) -> Preparation:
    values: dict[str, Any] = {"marks": False, **stored}  # format 1 kept every pixel
    if "reading" not in values:
        values["reading"] = {"data_bar": values.pop("data_bar"), "format_1": True}
    values["reading"] = ReadOptions(**values["reading"])
    return Preparation(**values)


def load_checkpoint(path: Path | str) -> tuple[dict[str, Any], ModelCard]:
    """Load tensors and plain values only, and check the file's checksums and format."""
    if not Path(path).is_file():
        raise InputError(f"There is no checkpoint file {path}. Give the path of a run's best.ckpt.")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch.load skips the checksums
                raise zipfile.BadZipFile
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except UnpicklingError as error:
        raise InputError(
            f"{path} holds more than tensors and plain values, so it could run code and isn't "
            "opened. Give a checkpoint that fit or compare wrote."
        ) from error
    except (zipfile.BadZipFile, RuntimeError, EOFError) as error:
        raise InputError(
            f"{path} is damaged, cut short, or no checkpoint. Copy it again, or fit anew."
        ) from error
    return checkpoint, ModelCard.read(checkpoint, path)


def build_network(settings: Mapping[str, Any], card: ModelCard, weights: str) -> TextureNetwork:
    """Build the network that a module's hyperparameters and its card describe."""
    side = card.preparation.tile_size or 0
    backbone = build_backbone(settings["backbone"], weights, (side, side))
    encoder = Encoder(backbone, settings["pooling"], settings["freeze"])
    return TextureNetwork(encoder, card.task.n_outputs)
