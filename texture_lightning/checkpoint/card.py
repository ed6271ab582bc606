"""What a model predicts, from what, and how far it can be trusted."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.manifest import root_of
from texture_lightning.data.names import counted, value_range
from texture_lightning.data.pixel_labels import LABELS
from texture_lightning.data.preparation import Preparation
from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.splitting.record import Record, record_split
from texture_lightning.data.task import Task
from texture_lightning.evaluation.scores import headline_score
from texture_lightning.evaluation.wrong_accepts import held_out_rows
from texture_lightning.report.wording import skill_sentence

# Scale bars are read to a pixel or so, which moves a pixel size by a few percent.
_SCALE_TOLERANCE = 1.05


@dataclass
class ModelCard:
    """All that a checkpoint knows beside its settings and weights.

    Args:
        task: The classes, or the kind of number.
        preparation: How a micrograph becomes its tiles.
        split: Its micrographs and the part that each was in.
        pixel_sizes: The least and greatest pixel size in training, where any is known.
        root: The folder that the micrographs' paths started from.
        specimen_source: The column or folders that named the specimens.
        exclusions: The mask file of each micrograph that had one.
        label_masks: The files of the label masks, if it learned from any.
        calibrated_on: What was held out to calibrate it.
        score: Its leading row of `results.csv` on validation data or folds, with `chance`.
        cross_validation: All its rows of `results.csv`, for a model that `compare` refitted.
        held_out_rows: The predictions behind `score`, on which a decision rule can be tried.
        name: What pages and the terminal call the model.
    """

    task: Task
    preparation: Preparation
    split: Record
    pixel_sizes: list[float]
    root: str = ""
    specimen_source: dict[str, Any] = field(default_factory=dict)
    exclusions: dict[str, str] = field(default_factory=dict)
    label_masks: list[str] = field(default_factory=list)
    calibrated_on: Level | None = None
    score: dict[str, Any] | None = None
    cross_validation: list[dict[str, Any]] = field(default_factory=list)
    held_out_rows: dict[str, list] = field(default_factory=dict)
    name: str = ""

    @classmethod
    def of(cls, data: LabelledImages) -> Self:
        """Describe a model that is about to learn from `data`."""
        images, manifest = data.images, data.images.manifest
        trained = images.table["micrograph"].iloc[data.split.ids("train")]
        sizes = manifest["pixel_size"].iloc[trained].dropna()
        span = [float(sizes.min()), float(sizes.max())] if len(sizes) else []
        record, source = record_split(images, data.split), manifest.attrs.get("specimen_source", {})
        masks = zip(manifest["path"], manifest.get("exclude", ()), strict=False)
        exclusions = {path: mask for path, mask in masks if isinstance(mask, str) and mask}
        labels = [mask.path for mask in manifest[LABELS]] if data.task.per_pixel else []
        origin = root_of(manifest), source, exclusions, labels
        return cls(data.task, images.preparation, record, span, *origin)

    @classmethod
    def from_entries(cls, entries: dict[str, Any]) -> Self:
        """Undo `entries`."""
        values = {own.name: entries[own.name] for own in fields(cls) if own.name != "task"}
        values["preparation"] = Preparation.from_entries(values["preparation"])
        return cls(Task(tuple(entries["class_names"]), **entries["target"]), **values)

    def entries(self) -> dict[str, Any]:
        """Return the card as plain checkpoint entries."""
        values = vars(self) | {"preparation": asdict(self.preparation)}
        del values["task"]
        target = asdict(self.task)
        return values | {"class_names": list(target.pop("class_names")), "target": target}

    def record_score(self, predictions: pd.DataFrame) -> None:
        """Keep the score and the rows of the model's prediction table for held-out data."""
        self.score = headline_score(predictions, self.task)
        self.held_out_rows = {} if self.task.per_pixel else held_out_rows(predictions, self.task)

    def off_scale(self, pixel_sizes: pd.Series) -> np.ndarray:
        """Mark the pixel sizes that lie outside the training range."""
        least, greatest = self.pixel_sizes or (0, np.inf)
        sizes = pixel_sizes.to_numpy()
        return (sizes * _SCALE_TOLERANCE < least) | (sizes > greatest * _SCALE_TOLERANCE)

    def scale_notes(self, pixel_sizes: pd.Series) -> list[str]:
        """Say where micrographs' scale differs from the training data's, or can't be checked."""
        if not self.pixel_sizes:
            return [
                "The scale wasn't checked, since the training images had no pixel size. The "
                "answers hold at their magnification only."
            ]
        trained, notes = f"The model was trained at {value_range(self.pixel_sizes)} um a pixel", []
        if off := int(self.off_scale(pixel_sizes).sum()):
            notes.append(f"{trained}. The scale differs for {counted(off, 'micrograph')}.")
        if unknown := int(pixel_sizes.isna().sum()):
            notes.append(
                f"{trained}. The scale couldn't be checked for {counted(unknown, 'micrograph')} "
                "without a pixel size."
            )
        return notes

    def skill_note(self) -> list[str]:
        """Say what the model scored on held-out data, and whether that beat chance."""
        return [skill_sentence(self.score, self.task)] if self.score else []

    def calibration_note(self) -> list[str]:
        """Say so if the model's confidence doesn't hold for new specimens."""
        if self.task.per_pixel and self.calibrated_on is None:
            return [
                "The model's own error in a fraction is unknown, so intervals leave it out. "
                "Measuring it takes whole masks of several specimens."
            ]
        what = "intervals" if self.task.numeric or self.task.per_pixel else "probabilities"
        if self.calibrated_on == "specimen" or self.task.reference:
            return []
        if self.calibrated_on is None:
            return [f"The model's {what} aren't calibrated."]
        return [
            f"The model's {what} aren't calibrated for new specimens: they rest on held-out "
            f"{self.calibrated_on}s."
        ]
