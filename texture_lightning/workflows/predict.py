"""`predict`: a checkpoint applied to a batch of micrographs."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from texture_lightning.console import log
from texture_lightning.data.io.options import DataBar
from texture_lightning.data.names import counted
from texture_lightning.data.sources import (
    Images,
    as_sources,
    list_images,
    tables_among,
)
from texture_lightning.data.specimens import without_conditions
from texture_lightning.data.tables.options import TableOptions
from texture_lightning.data.tables.write import write_csv
from texture_lightning.errors import InputError
from texture_lightning.evaluation.decisions import (
    Criterion,
    Limits,
    beat_chance,
    decide_micrographs,
    decide_specimens,
)
from texture_lightning.evaluation.specimens import specimen_table
from texture_lightning.evaluation.wrong_accepts import try_criterion
from texture_lightning.hardware import Accelerator, Precision, choose_device
from texture_lightning.methods.mixtures import mixed_note
from texture_lightning.outputs import Output
from texture_lightning.predictor import Predictor
from texture_lightning.ranks import divide, gather, is_first
from texture_lightning.report.batch import Batch
from texture_lightning.report.batch_page.answer import outcome, wrong_accept_sentences
from texture_lightning.report.batch_page.entries import worth_showing
from texture_lightning.report.batch_page.page import write_batch_page
from texture_lightning.report.reference import limit_sentence
from texture_lightning.report.wording import plain_score
from texture_lightning.workflows.thumbnails import draw_novelty, make_thumbnails

_FILES = ("predictions.csv", "specimens.csv", "report.html")


def predict(
    ckpt_path: str | Path,
    images: Images,
    out: str | Path = "predictions",
    pixel_size: float | None = None,
    pictures: bool = False,
    specimen_folders: bool = False,
    data_bar: DataBar | None = None,
    exclude: str | Path | None = None,
    root: str | Path | None = None,
    precision: Precision | None = None,
    devices: int = 1,
    num_nodes: int = 1,
    trust: str = "",
    accept: str | Sequence[str] | None = None,
    limits: Limits = None,
    channel: int | None = None,
    relative_accuracy: float = 0.1,
    accelerator: Accelerator = "auto",
    **table_options: Any,
) -> pd.DataFrame:
    """Apply a checkpoint to unlabelled micrographs, and return the rows of predictions.csv.

    Args:
        ckpt_path: A run's best.ckpt, or the final.ckpt of compare.
        images: Files, folders, or a table with a path column and, if known, specimen and
            pixel_size columns.
        out: The folder to write. Earlier results in it move to a subfolder.
        pixel_size: Micrometres a pixel, for images that don't say.
        pictures: Also draw each micrograph's class map and evidence map.
        specimen_folders: Take an image's folder as its specimen, passing over names like 500x.
        data_bar: auto, none or a number of rows, in place of the checkpoint's setting.
        exclude: A folder of masks named like the images. Pixels that aren't 0 are ignored.
        root: The folder that a table's paths start from; the table's own if not given.
        precision: Suits the hardware if not given.
        devices: Processes on each machine that share the images.
        num_nodes: Machines, under torchrun or SLURM.
        trust: Comma-separated class paths of your own that the checkpoint may import.
        accept: The acceptable classes, comma-separated. Adds a decision to both tables. For a
            reference model, give familiar.
        limits: LOW,HIGH of an acceptable number, likewise. One of the two may be empty.
        channel: The channel to read, counted from 1, in place of the checkpoint's setting.
        relative_accuracy: For a model of masks: the wanted half-width of a specimen's interval, as
            a share of its fraction. It decides how many more fields are asked for.
        accelerator: Where to run: cpu or gpu. auto is a GPU if there is one.
        **table_options: Those of a table in `fit`, such as specimen_column and where.
    """
    sources = as_sources(images)
    tables = tables_among(sources, TableOptions(**table_options))
    output = Output(out, _FILES, ["pictures", "maps", "overlays"], inputs=tables)
    device = _join_ranks(accelerator, devices, num_nodes)
    predictor = Predictor(ckpt_path, device, precision, data_bar, trust, channel)
    criterion = Criterion.parse(predictor.card.task, accept, limits)
    usual = predictor.card.specimen_source.get("column")
    listing = list_images(
        sources, exclude=exclude, root=root, usual_specimen_column=usual, **table_options
    )
    if specimen_folders:
        listing["specimen"] = list(map(_folder_specimen, listing["path"], listing["file"]))
    drawn: dict[str, bytes] = {}
    draw: Any = None
    if predictor.card.task.per_pixel:
        from texture_lightning.workflows.maps import Maps  # scikit-image takes a while

        maps = Maps(predictor, relative_accuracy)
        draw = maps.add
    elif predictor.card.task.reference:
        draw = partial(draw_novelty, drawn)
    elif pictures:
        from texture_lightning.workflows.pictures import draw_pictures  # matplotlib takes a while

        draw = partial(draw_pictures, predictor, drawn)

    def work(rows: Sequence[int]) -> list[pd.DataFrame]:
        own = predictor.apply(listing.iloc[list(rows)], pixel_size, draw) if rows else None
        return [own if row == rows[0] else None for row in rows]

    table = pd.concat(divide(range(len(listing)), work)).sort_index(kind="stable")
    if predictor.card.task.per_pixel:
        return maps.write(table, output)
    batch = _judge(table.reset_index(names="listed"), predictor, criterion)
    saved = batch.micrographs.drop(columns=["listed", "specimen", "pixel_size"])
    everyones = {name: content for own in gather(drawn) for name, content in own.items()}
    if is_first():
        shown = batch.micrographs.loc[worth_showing(batch)]
        read, paths = listing.loc[shown["listed"].unique()], set(shown["path"])
        thumbnails = make_thumbnails(read, paths, everyones, predictor.preparation)
        inputs = [source for source in sources if isinstance(source, Path)]
        with output.writing() as folder:
            write_csv(saved, folder / "predictions.csv")
            if len(batch.specimens):
                write_csv(batch.specimens, folder / "specimens.csv")
            for name, content in everyones.items():
                (file := folder / "pictures" / name).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
            write_batch_page(batch, thumbnails, inputs, Path(ckpt_path), folder / "report.html")
        count = counted(int((table["error"] == "").sum()), "micrograph")
        log.info(f"Predicted {count} into {out}, {table['unfamiliar'].sum()} of them unfamiliar.")
        predictor.log_notes(table)
        if criterion:
            log.info(" ".join([outcome(batch)[1], *wrong_accept_sentences(batch)]))
        log.info(f"The report is {output.folder / 'report.html'}")
    return saved


def _judge(table: pd.DataFrame, predictor: Predictor, criterion: Criterion | None) -> Batch:
    """Give each specimen its verdict and, with a criterion, decide on it and its micrographs."""
    card, margin = predictor.card, predictor.method.margin
    named = (table["specimen"] != "").any()
    specimens = specimen_table(table, card.task) if named else pd.DataFrame()
    skilled, trials = card.task.reference or beat_chance(card.score), []
    if criterion:
        table = decide_micrographs(table, criterion, skilled)
        if named:
            specimens = decide_specimens(specimens, table, criterion, skilled)
        if card.score and card.held_out_rows:
            level = card.score["held_out"]
            trials = try_criterion(card.held_out_rows, level, criterion, margin, skilled)
    sizes = table["pixel_size"][table["error"] == ""]
    notes = [*card.calibration_note(), *card.scale_notes(sizes), *mixed_note(table)]
    if card.task.reference:
        known_error = [limit_sentence(predictor.method, card.calibrated_on)]
    elif card.score:
        known_error = plain_score(card.score, card.task, "the model")
    else:
        known_error = ["The checkpoint holds no test of the model, so its error rate is unknown."]
    return Batch(
        table, specimens, card.task, card.name, known_error, skilled, notes, criterion, trials
    )


def _folder_specimen(path: str, file: str) -> str:
    """Name a specimen by its whole folder path, since lot_1/a and lot_2/a share a last name."""
    folders = [name for name in path.split("/")[:-1] if without_conditions(name)]
    above = (folder.name for folder in Path(file).parents if without_conditions(folder.name))
    return "/".join(folders) or next(above, "")


def _join_ranks(accelerator: Accelerator, devices: int, num_nodes: int) -> torch.device:
    if min(devices, num_nodes) < 1:
        raise InputError("--devices and --num_nodes must be 1 or more.")
    device = choose_device(accelerator, devices)
    if devices * num_nodes == 1 and int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return device
    # Lightning takes seconds to import, which one process has no need of.
    from texture_lightning.workflows.trainer import start_processes

    return start_processes(device, devices, num_nodes)
