"""`predict`: a checkpoint applied to a batch of micrographs."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from texture_lightning.console import log
from texture_lightning.data.io.options import DataBar
from texture_lightning.data.names import counted
from texture_lightning.data.tables.write import write_csv
from texture_lightning.errors import InputError
from texture_lightning.evaluation.specimens import specimen_table
from texture_lightning.files import set_aside
from texture_lightning.hardware import Precision, keep_freed_memory
from texture_lightning.predictor import Predictor, Reading, without_image
from texture_lightning.ranks import divide, gather, is_first
from texture_lightning.workflows.parsing import run_command
from texture_lightning.workflows.sources import list_images, with_list_of_images


def predict(
    ckpt_path: Path,
    images: Path | list[Path],
    out: Path = Path("predictions"),
    pixel_size: float | None = None,
    pictures: bool = False,
    specimen_folders: bool = False,
    data_bar: DataBar | None = None,
    root: Path | None = None,
    path_column: str | None = None,
    specimen_column: str | None = None,
    pixel_size_column: str | None = None,
    precision: Precision | None = None,
    devices: int = 1,
    num_nodes: int = 1,
) -> pd.DataFrame:
    """Apply a checkpoint to unlabelled micrographs.

    Args:
        ckpt_path: A run's best.ckpt, or the final.ckpt of compare.
        images: Files, folders, or a table with a path column and, if known, specimen and
            pixel_size columns.
        out: The folder to write. Earlier results in it move to a subfolder.
        pixel_size: Micrometres a pixel, for images that don't say.
        pictures: Also draw each micrograph's class map and evidence map.
        specimen_folders: Take the folder that an image is in as its specimen.
        data_bar: auto, none or a number of rows, in place of the checkpoint's setting.
        root: The folder that a table's paths start from; the table's own if not given.
        path_column: The table's column of file names.
        specimen_column: The table's column of specimens.
        pixel_size_column: The table's column of pixel sizes.
        precision: Suits the hardware if not given.
        devices: Processes on each machine that share the images.
        num_nodes: Machines, under torchrun or SLURM.
    """
    manifest = list_images(
        images,
        root,
        path_column=path_column,
        specimen_column=specimen_column,
        pixel_size_column=pixel_size_column,
    )
    drawn = [out.absolute() / "pictures", *out.absolute().glob("earlier_*/pictures")]
    own_output = manifest["file"].map(lambda file: any(map(Path(file).is_relative_to, drawn)))
    manifest = manifest[~own_output].reset_index(drop=True)
    if specimen_folders:
        # The whole path, since folders such as lot_1/500x and lot_2/500x share a name.
        manifest["specimen"] = [
            path.rpartition("/")[0] or Path(file).parent.name
            for path, file in zip(manifest["path"], manifest["file"], strict=True)
        ]
    predictor = Predictor(ckpt_path, _join_ranks(devices, num_nodes), precision, data_bar)
    out.mkdir(parents=True, exist_ok=True)
    if is_first():
        set_aside(out, ("predictions.csv", "specimens.csv", "pictures"))
    gather(None)  # no rank may draw before the earlier pictures have moved

    def work(rows: Sequence[int]) -> list[Reading]:
        own = manifest.iloc[list(rows)]
        jobs = list(zip(own["file"], own["pixel_size"], strict=True))
        readings = []
        for path, reading in zip(own["path"], predictor.read(jobs, pixel_size), strict=True):
            if pictures and not reading.prepared.error:
                from texture_lightning.workflows.pictures import draw_pictures

                draw_pictures(predictor, reading, out / "pictures", path)
            readings.append(without_image(reading))
        return readings

    table = predictor.table(list(manifest["path"]), divide(range(len(manifest)), work))
    if is_first():
        _write(table, manifest["specimen"], predictor, out)
    return table


def _join_ranks(devices: int, num_nodes: int) -> torch.device | None:
    if min(devices, num_nodes) < 1:
        raise InputError("--devices and --num_nodes must be 1 or more.")
    if devices * num_nodes == 1 and int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return None
    # Lightning takes seconds to import, which one process has no need of.
    from lightning.fabric import Fabric

    from texture_lightning.training import quieten_lightning

    quieten_lightning()
    fabric = Fabric(devices=devices, num_nodes=num_nodes, strategy="ddp")
    fabric.launch()
    return fabric.device


def _write(table: pd.DataFrame, specimens: pd.Series, predictor: Predictor, out: Path) -> None:
    write_csv(table, out / "predictions.csv")
    if (specimens != "").any():
        margin = predictor.network.head.margin.item()
        verdicts = specimen_table(table.assign(specimen=specimens), predictor.card.task, margin)
        write_csv(verdicts, out / "specimens.csv")
    read = counted(int(np.count_nonzero(table["error"] == "")), "micrograph")
    log.info(f"Predicted {read} into {out}, {table['unfamiliar'].sum()} of them unfamiliar.")
    for note in predictor.card.calibration_note():
        log.info(note)


def main(arguments: list[str]) -> None:
    """Run the command, and fail if any image did."""
    keep_freed_memory()
    table = run_command(predict, with_list_of_images(arguments))
    failed = table[table["error"] != ""]
    if len(failed) and is_first():
        raise InputError(
            f"{len(failed)} of {len(table)} images have an error row and no prediction. "
            f"The first is {failed['path'].iloc[0]}: {failed['error'].iloc[0]}"
        )
