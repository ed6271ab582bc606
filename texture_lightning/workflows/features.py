"""`features`: descriptors of unlabelled images, as a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.options import DataBar, ReadOptions
from texture_lightning.data.preparation import Preparation
from texture_lightning.data.sources import (
    Images,
    as_sources,
    list_images,
    tables_among,
)
from texture_lightning.data.tables.options import TableOptions
from texture_lightning.data.tables.write import write_csv
from texture_lightning.data.tiling import MIN_TILE
from texture_lightning.descriptors import by_name
from texture_lightning.descriptors.extraction import descriptor_extractor, extract, fitted_on
from texture_lightning.errors import InputError
from texture_lightning.outputs import Output
from texture_lightning.workflows.parser import names_in


def features(
    images: Images,
    out: str | Path | None = "features.csv",
    descriptors: str | Sequence[str] = "glcm,lbp,signature",
    tile_size: int | None = None,
    data_bar: DataBar = "auto",
    marks: bool = True,
    exclude: str | Path | None = None,
    equalize: bool = False,
    resample_to: float | None = None,
    pixel_size: float | None = None,
    device: str = "cpu",
    channel: int | None = None,
    root: str | Path | None = None,
    **table_options: Any,
) -> pd.DataFrame:
    """Write texture descriptors of images to a CSV file, and return its rows.

    Args:
        images: Files, folders, or a table with a path column.
        out: The file to write, or none. An earlier one moves to a subfolder.
        descriptors: Comma-separated, from glcm, lbp, textons, gabor, wavelet, tourist,
            signature, topology, grey and network. Textons are learned from these images.
        tile_size: Write one row for each tile of this side, and not one for each image.
        data_bar: auto finds and cuts the bar, none keeps every row, a number cuts that many.
        marks: Leave out lettering, scale boxes and blank surrounds.
        exclude: A folder of masks named like the images. Pixels that aren't 0 are ignored.
        equalize: Equalise the histogram of each image or tile.
        resample_to: Bring all images to this many micrometres a pixel first.
        pixel_size: Micrometres a pixel, for files that don't say.
        device: Where the filter banks, the signature and the network run, such as cuda.
        channel: The channel to describe, counted from 1; null takes them together.
        root: The folder that a table's paths start from; the table's own if not given.
        **table_options: Those of a table in `fit`, such as encoding and where.
    """
    chosen = [by_name(name.lower()) for name in names_in(descriptors) or [""]]
    if tile_size is not None and tile_size < MIN_TILE:
        raise InputError(f"--tile_size is {tile_size}. Use {MIN_TILE} or more.")
    if not all(size is None or size > 0 for size in (resample_to, pixel_size)):
        raise InputError("--resample_to and --pixel_size must be positive micrometres.")
    sources, path = as_sources(images), Path(out or "features.csv")
    if path.suffix.lower() != ".csv":
        raise InputError(f"--out is {out}. Name a .csv file.")
    tables = tables_among(sources, TableOptions(**table_options))
    output = out and Output(path.parent, [path.name], inputs=tables)
    wanted = Preparation(
        ReadOptions(data_bar, channel), resample_to, False, None, "grid", equalize, marks
    )
    listing = list_images(sources, exclude=exclude, root=root, **table_options)
    read = ImageSet.for_training(listing, wanted, tile_size, pixel_size)
    columns = [read.table[["path"] if tile_size is None else ["path", "tile"]]]
    for descriptor in chosen:
        if "device" in descriptor.get_params():
            descriptor.set_params(device=device)
        descriptor = fitted_on(descriptor, read, read.ids, seed=0)
        values = extract(read, descriptor_extractor(descriptor), read.ids)
        columns.append(pd.DataFrame(values, columns=descriptor.get_feature_names_out()))
    table = pd.concat(columns, axis=1)
    if output:
        with output.writing() as folder:
            write_csv(table, folder / path.name)
        count = table.shape[1] - columns[0].shape[1]
        log.info(f"Wrote {len(table)} rows of {count} features to {out}")
    return table
