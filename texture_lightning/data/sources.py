"""Unlabelled images, given as files, folders, tables or arrays."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.data.datasets.folder import find_images
from texture_lightning.data.io.masks import with_exclusions
from texture_lightning.data.manifest import array_manifest, make_manifest
from texture_lightning.data.tables.manifest import list_table
from texture_lightning.data.tables.options import TableOptions, given_options
from texture_lightning.errors import InputError

Image = str | PathLike[str] | np.ndarray
Images = Image | Iterable[Image]
Masks = str | Path | np.ndarray | Sequence[np.ndarray] | None
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def as_sources(images: Images) -> list[Path | np.ndarray]:
    """Return one or several images as a list of paths and arrays."""
    listed = [images] if isinstance(images, str | PathLike | np.ndarray) else images
    try:
        return [image if isinstance(image, np.ndarray) else Path(image) for image in listed]
    except TypeError:
        raise InputError("Give each image as a path or a NumPy array of its pixels.") from None


def is_table(source: object) -> bool:
    """Tell whether a source is the path of a table."""
    return isinstance(source, Path) and source.suffix.lower() in TABLE_SUFFIXES


def tables_among(sources: Sequence[Path | np.ndarray], options: TableOptions) -> list[Path]:
    """Return the sources that are tables, and refuse the options of one if there is none."""
    tables = [source for source in sources if isinstance(source, Path) and is_table(source)]
    if not tables and (given := given_options(options)):
        raise InputError(f"--{given[0]} is about a table. Give one as --images, or drop it.")
    return tables


def list_images(
    images: Images, as_given: bool = False, exclude: Masks = None, **table_options: Any
) -> pd.DataFrame:
    """Return a manifest without targets, in the order given.

    Args:
        images: What to list.
        as_given: Keep repeats and show files' paths whole. Otherwise a file is listed once, and
            paths start from a lone folder or the working folder.
        exclude: A folder of masks named like the images, or an array for each image.
        table_options: For `list_table`.
    """
    sources, manifests = as_sources(images), []
    for number, source in enumerate(sources):
        if isinstance(source, np.ndarray):
            manifests.append(array_manifest([source]).assign(path=f"array {number}"))
        elif is_table(source):
            manifests.append(list_table(source, labelled=False, **table_options))
        else:
            # Among several, a missing file is one more that can't be read.
            lone = len(sources) == 1 and not as_given
            files = find_images(source) if source.exists() or lone else [source]
            manifest = make_manifest(files, source if lone and source.is_dir() else Path(), "")
            shown = manifest["file"] if source.is_dir() else str(source)
            manifests.append(manifest.assign(path=shown) if as_given else manifest)
    if not sum(map(len, manifests)):
        raise InputError("No images were given. Name image files, a folder of them, or a table.")
    listing = pd.concat(manifests, ignore_index=True)
    repeated = listing["file"].duplicated() & (listing["file"] != "")
    listing = listing if as_given else listing[~repeated].reset_index(drop=True)
    if exclude is None or isinstance(exclude, str | Path):
        return with_exclusions(listing, exclude)
    masks = [exclude] if isinstance(exclude, np.ndarray) else list(exclude)
    if len(masks) != len(listing):
        raise InputError(
            f"exclude has {len(masks)} masks for {len(listing)} images. Give one each."
        )
    return listing.assign(exclude=pd.Series(masks, dtype=object))
