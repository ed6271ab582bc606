"""`explore`: what an archive holds, and which of its micrographs are like new ones."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.cache import content_key
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.options import DataBar, ReadOptions
from texture_lightning.data.names import some_of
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
from texture_lightning.errors import InputError
from texture_lightning.hardware import Accelerator, choose_device
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.outputs import Output
from texture_lightning.report.explore_page.matches import describe_matches, worth_showing
from texture_lightning.report.rendering import write_page
from texture_lightning.workflows.archive.embedding import mean_features
from texture_lightning.workflows.archive.index import Index, files_elsewhere
from texture_lightning.workflows.archive.listing import Contents, stamp
from texture_lightning.workflows.archive.search import find_similar, whole_images

_FILES = ("report.html", "images.csv", "similar.csv")


@dataclass(frozen=True)
class Exploration:
    """A finished `explore`.

    Attributes:
        folder: Where its files are.
        images: The rows of `images.csv`.
        similar: The rows of `similar.csv`; none without `like`.
    """

    folder: Path
    images: pd.DataFrame = field(repr=False)
    similar: pd.DataFrame = field(repr=False)


def explore(
    images: Images,
    out: str | Path = "exploration",
    like: Images | None = None,
    matches: int = 10,
    find_overlaps: bool = True,
    layout: str = "auto",
    pixel_size: float | None = None,
    data_bar: DataBar = "auto",
    marks: bool = True,
    exclude: str | Path | None = None,
    root: str | Path | None = None,
    tile_size: int | Literal["auto"] = "auto",
    backbone: str = ModelSettings.backbone,
    weights: str = "pretrained",
    accelerator: Accelerator = "auto",
    **table_options: Any,
) -> Exploration:
    """Show what a set of micrographs holds, and find those that are like new ones.

    Args:
        images: The archive: files, folders, or a table with a path column. Labels in a table, or
            as one folder's class folders, are checked.
        out: The folder to write. Earlier results in it move to a subfolder.
        like: New images, for each of which the most similar archived ones are found.
        matches: How many are listed for each.
        find_overlaps: Look for views of one field. Exact copies are always found.
        layout: What each level of folders is, such as class/skip/specimen.
        pixel_size: Micrometres a pixel, for images that don't say.
        data_bar: auto finds and cuts the bar, none keeps every row, a number cuts that many.
        marks: Leave out lettering, scale boxes and blank surrounds.
        exclude: A folder of masks named like the images. Pixels that aren't 0 are ignored.
        root: The folder that a table's paths start from; the table's own if not given.
        tile_size: The side of a tile; auto is the one near 224 that fits the images best.
        backbone: The network that describes the images, as in fit.
        weights: pretrained, random, or a file with the backbone's state dict.
        accelerator: Where to run: cpu or gpu. auto is a GPU if there is one.
        **table_options: Those of a table in `fit`, such as target, specimen_column and where.
    """
    for name, value, valid, remedy in (
        ("matches", matches, matches > 0, "Use 1 or more"),
        ("pixel_size", pixel_size, pixel_size is None or pixel_size > 0, "Use a size above 0"),
        ("tile_size", tile_size, tile_size == "auto" or tile_size >= MIN_TILE, "Use 16 or more"),
    ):
        if not valid:
            raise InputError(f"--{name} is {value}. {remedy}.")
    sources, settings = as_sources(images), ModelSettings(backbone, weights)
    device = choose_device(accelerator)
    table = TableOptions(**table_options)
    tables = tables_among(sources, table)
    contents = Contents(sources, root, exclude, layout, vars(table))
    output = Output(out, _FILES, inputs=tables)
    asked = None if like is None else list_images(like, as_given=True)
    wanted = Preparation(ReadOptions(data_bar), colour=True, marks=marks)

    options = wanted, tile_size, pixel_size, find_overlaps, settings, stamp([weights])
    key = (files := contents.key()) and content_key("archive", files, *options, device)
    # Only a search trusts the files' times. A plain run reads them all, and so mends a stale index.
    index = Index.load(key) if key and asked is not None else None
    if index is None:
        from texture_lightning.workflows.archive.indexing import build_index  # slow to import

        listing, notes = contents.listing()
        read = ImageSet.for_training(listing, wanted, tile_size, pixel_size, keep_going=True)
        index = build_index(read, settings, device, find_overlaps, notes)
        if key:
            index.save(key, files_elsewhere(listing))

    similar, shown = pd.DataFrame(), {}
    if asked is not None:
        queries = ImageSet.read(asked, index.preparation, pixel_size)
        features = mean_features(queries, settings, device)
        similar = find_similar(index, queries, features, matches, find_overlaps)
        found = whole_images(index, index.manifest.iloc[worth_showing(similar)["found"]])
        shown = describe_matches(similar, queries, found, index.table)
        similar = similar.drop(columns=["asked", "found"])
    with output.writing() as folder:
        write_csv(index.table, folder / "images.csv")
        if len(similar):
            write_csv(similar, folder / "similar.csv")
        inputs = some_of(source for source in sources if isinstance(source, Path))
        page = index.page | {"inputs": inputs, "search": shown}
        write_page(folder / "report.html", "explore/page.html", "explore/map.js", **page)
    lines = [*index.page["notes"], index.page["lead"], *index.page["findings"], shown.get("lead")]
    log.info("\n".join([*filter(None, lines), f"The report is {output.folder / 'report.html'}"]))
    return Exploration(output.folder, index.table, similar)
