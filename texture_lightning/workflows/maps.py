"""What `predict` does with a model of masks: maps, overlays, fractions and sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.label_values import CLASSES_FILE
from texture_lightning.data.io.stacks import listed_path
from texture_lightning.data.names import counted
from texture_lightning.data.pixel_labels import resized_labels
from texture_lightning.data.tables.write import write_csv
from texture_lightning.data.task import Task
from texture_lightning.errors import InputError
from texture_lightning.evaluation.constituents import by_specimen, constituent_table
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.evaluation.stereology import measure_constituents
from texture_lightning.outputs import Output
from texture_lightning.predictor import Predictor
from texture_lightning.ranks import gather, is_first
from texture_lightning.report.class_maps import label_png, legend_table, overlay, picture_png
from texture_lightning.report.map_pages import PICTURE_SIDE, write_map_batch
from texture_lightning.report.rendering import thumbnail
from texture_lightning.workflows.thumbnails import picture_name

_MAX_THUMBNAILS = 60


@dataclass
class Maps:
    """Collects each micrograph's map and measurements during `Predictor.apply`, and writes them."""

    predictor: Predictor
    relative_accuracy: float
    _found: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 < self.relative_accuracy < 1:
            raise InputError(
                f"--relative_accuracy is {self.relative_accuracy}. Give a share between 0 and 1, "
                "such as 0.1 for 10%."
            )

    def add(self, images: ImageSet, outputs: Outputs, findings: object) -> None:
        """Draw and measure a batch of micrographs that was just mapped."""
        task, method = self.predictor.card.task, self.predictor.method
        mapped = method.mapper(images)  # type: ignore[operator]
        for micrograph, row in enumerate(images.manifest.to_dict("records")):
            classes, valid = mapped(micrograph), images.valid(micrograph)
            size = images.preparation.resample_to or row["pixel_size"]
            sizes = measure_constituents(classes, task.n_outputs, valid, size)
            lengths = [*sizes["mean_intercept"], *sizes["median_region_diameter"]]
            measured = dict(zip(_length_columns(task), lengths, strict=True))
            shape = row["height"], row["width"]
            classes, valid = (resized_labels(own.view(np.uint8), shape) for own in (classes, valid))
            picture = overlay(images.original(micrograph), classes, valid, task)
            self._found[row["path"]] = {
                "measured": measured
                | {"unit": sizes["unit"][0], "pixels": np.count_nonzero(valid)},
                "maps": label_png(classes, valid.view(bool), task),
                "overlays": picture_png(picture),
                "thumbnail": thumbnail(picture, PICTURE_SIDE),
            }

    def write(self, table: pd.DataFrame, output: Output) -> pd.DataFrame:
        """Write the results of all ranks, and return the rows of `predictions.csv`."""
        card = self.predictor.card
        found = {path: made for own in gather(self._found) for path, made in own.items()}
        task, table = card.task, table.reset_index(drop=True)
        measured = pd.DataFrame(
            [found.get(path, {}).get("measured", {}) for path in table["path"]],
            columns=[*_length_columns(task), "unit", "pixels"],
        ).astype({"pixels": "Int64"})
        table = table.drop(columns="novelty")  # only the scale is checked
        place = list(table).index("unfamiliar")
        table = pd.concat([table.iloc[:, :place], measured, table.iloc[:, place:]], axis=1)
        saved = table.drop(columns=["specimen", "pixel_size"])
        if not is_first():
            return saved
        errors: Any = self.predictor.method.specimen_errors
        constituents = constituent_table(table, task, errors, self.relative_accuracy)
        paths = [path for path in table["path"] if path in found]
        shown = {path: found[path]["thumbnail"] for path in paths[:_MAX_THUMBNAILS]}
        sizes = table["pixel_size"][table["error"] == ""]
        notes = [*card.skill_note(), *card.calibration_note(), *card.scale_notes(sizes)]
        with output.writing() as folder:
            write_csv(saved, folder / "predictions.csv")
            if len(constituents):
                write_csv(by_specimen(constituents, task), folder / "specimens.csv")
            for path, name in zip(paths, _file_names(paths), strict=True):
                for kind in ("maps", "overlays"):
                    (file := Path(folder, kind, name)).parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(found[path][kind])
            if paths:
                write_csv(legend_table(task), folder / "maps" / CLASSES_FILE)
            specimens: Any = constituents.to_dict("records")
            write_map_batch(table, specimens, shown, task, notes, folder / "report.html")
        log.info(f"Mapped {counted(len(paths), 'micrograph')} into {output.folder}.")
        self.predictor.log_notes(table)
        log.info(f"The report is {output.folder / 'report.html'}")
        return saved


def _length_columns(task: Task) -> list[str]:
    return [*task.columns("mean_intercept"), *task.columns("region_diameter")]


def _file_names(paths: Sequence[str]) -> list[str]:
    """Name maps as masks are named. Pages, and namesakes of other formats, keep their suffix."""
    whole = pd.Series([picture_name(path, "")[:-1] for path in paths], dtype=str)
    short = whole.map(lambda name: str(PurePosixPath(name).with_suffix("")))
    unclear = short.str.casefold().duplicated(keep=False) | (whole.map(listed_path) != whole)
    return [f"{name}.png" for name in short.mask(unclear, whole)]
