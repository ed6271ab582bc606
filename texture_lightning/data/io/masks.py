"""Masks that users draw: matching them to micrographs by name, and reading their raw values."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import tifffile
from PIL import Image, ImageOps

from texture_lightning.console import log
from texture_lightning.data.datasets.folder import IMAGE_SUFFIXES, walk_files
from texture_lightning.data.manifest import absolute, root_of
from texture_lightning.data.names import some_of
from texture_lightning.errors import InputError

_TIFF_SUFFIXES = (".tif", ".tiff")
_JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")
_NAMING = "Give each mask its micrograph's name, in the same subfolders if names repeat."


def with_exclusions(listing: pd.DataFrame, folder: Path | str | None) -> pd.DataFrame:
    """Add an `exclude` column, with the path of each micrograph's mask in `folder` or ""."""
    try:
        return listing if folder is None else with_masks(listing, folder, "exclude")
    except InputError as error:  # the folder may be one that a checkpoint stores
        raise InputError(f"{error} --data.exclude names the folder, or null for none.") from error


def with_masks(
    listing: pd.DataFrame, folder: Path | str, column: str, complete: bool = False
) -> pd.DataFrame:
    """Put each micrograph's mask, or "", in `column`. Rows that are masks themselves are dropped.

    A mask has its micrograph's name, with any image suffix. Its subfolders tell apart micrographs
    of one name.

    Raises:
        InputError: If no mask matches, a match is ambiguous, or if the micrographs should be
            `complete` and a mask's isn't beside them.
    """
    folder = absolute(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Give the folder that holds the masks.")
    listing = listing[[not Path(file).is_relative_to(folder) for file in listing["file"]]]
    if listing.empty:
        raise InputError(f"The micrographs lie in {folder}. Give the masks a folder of their own.")
    masks = sorted(file for file in walk_files(folder) if file.suffix.lower() in IMAGE_SUFFIXES)
    matches = _match([Path(file) for file in listing["file"].unique() if file], masks, folder)
    unused = [
        mask.relative_to(folder).as_posix() for mask in sorted({*masks} - {*matches.values()})
    ]
    if not matches:
        held = f"It holds {some_of(unused)}" if unused else "It holds no images"
        raise InputError(
            f"No mask in {folder} is named like a micrograph, such as {listing['path'].iloc[0]}. "
            f"{held}. {_NAMING}"
        )
    if unused and complete:
        _refuse_orphans(unused, folder, Path(root_of(listing) or next(iter(matches)).parent))
    if unused:
        log.warning(f"Passing over masks in {folder} that match no micrograph: {some_of(unused)}.")
    found = [str(matches.get(Path(file), "")) for file in listing["file"]]
    return listing.assign(**{column: found}).reset_index(drop=True)


def is_lossy(path: Path | str) -> bool:
    """Tell whether a file's format alters values."""
    return Path(path).suffix.lower() in _JPEG_SUFFIXES


def read_mask(path: Path | str, page: int = 0) -> np.ndarray:
    """Return a mask's palette indices or numbers as (H, W), or its channels as (H, W, C).

    Raises:
        InputError: If the file can't be read.
    """
    try:
        if Path(path).suffix.lower() in _TIFF_SUFFIXES:
            with tifffile.TiffFile(path) as file:
                stored = file.pages[page]
                mask = stored.asarray()
                return np.moveaxis(mask, 0, -1) if stored.axes == "SYX" else mask
        with Image.open(path) as image:
            image.seek(page)
            return np.asarray(ImageOps.exif_transpose(image))
    except (IndexError, EOFError) as error:
        raise InputError(
            f"The mask {path} has no page {page + 1}. Save it with as many as its micrograph has."
        ) from error
    except Exception as error:  # a decoder may raise anything on damaged bytes
        raise InputError(f"Can't read the mask {path}: {error}. Save it again as PNG.") from error


def fitted_mask(mask: np.ndarray, shape: tuple[int, ...], bar_rows: int, name: str) -> np.ndarray:
    """Return a mask without the data bar's rows, given the picture's shape above the bar.

    Raises:
        InputError: If it has the micrograph's size neither with nor without the bar.
    """
    height, width = shape[:2]
    if mask.ndim not in (2, 3) or mask.shape[:2] not in (
        (height, width),
        (height + bar_rows, width),
    ):
        size = "x".join(map(str, mask.shape[1::-1]))
        with_bar = f", or {width}x{height + bar_rows} with its data bar" * (bar_rows > 0)
        raise InputError(
            f"The mask of {name} is {size}, but the micrograph is {width}x{height}{with_bar}. "
            "Save the mask at that size."
        )
    return mask[:height]


def excluded_pixels(
    source: np.ndarray | Path | str, shape: tuple[int, ...], bar_rows: int, name: str
) -> np.ndarray:
    """Mark the pixels that a mask, as a file or an array, says to ignore: those that aren't 0."""
    mask = source if isinstance(source, np.ndarray) else read_mask(source)
    mask = np.atleast_3d(fitted_mask(mask, shape, bar_rows, name))
    if mask.shape[2] in (2, 4):
        # On a transparent layer, the paint may be black.
        mask = mask[..., :-1] if mask[..., -1].all() else mask[..., -1:]
    blurred = not isinstance(source, np.ndarray) and is_lossy(source)
    return np.asarray((mask > mask.max() // 2 if blurred else mask).any(axis=2))


def _refuse_orphans(unused: list[str], folder: Path, root: Path) -> None:
    """A table may pass over a mask's micrograph, but one that isn't there at all is a mistake."""
    files = (file for file in walk_files(root) if not file.is_relative_to(folder))
    names = {name.casefold() for file in files for name in (file.stem, file.name)}
    if orphans := [mask for mask in unused if Path(mask).stem.casefold() not in names]:
        raise InputError(
            f"{folder} has masks with no micrograph in {root}: {some_of(orphans)}. {_NAMING}"
        )


def _match(files: list[Path], masks: list[Path], folder: Path) -> dict[Path, Path]:
    """Give each mask to the file of its name whose path ends most like the mask's."""
    named = defaultdict(list)
    for file in files:
        for name in {file.stem.casefold(), file.name.casefold()}:
            named[name].append(file)
    claims: dict[Path, list[tuple[int, Path]]] = defaultdict(list)
    for mask in masks:
        subfolders = mask.relative_to(folder).parent.as_posix().casefold()
        depth = len(PurePosixPath(subfolders).parts)
        namesakes = named[mask.stem.casefold()]
        below = [f for f in namesakes if f.parent.as_posix().casefold().endswith(f"/{subfolders}")]
        owners = below or namesakes
        if len(owners) > 1:
            owners = [file for file in owners if file.name == mask.name] or owners
        if len(owners) > 1:
            raise InputError(f"The mask {mask} fits {some_of(list(map(str, owners)))}. {_NAMING}")
        for file in owners:
            claims[file].append((depth if below else 0, mask))
    matches = {}
    for file, rivals in claims.items():
        best = [mask for depth, mask in rivals if depth == max(rivals)[0]]
        if len(best) > 1:
            raise InputError(
                f"{file} has several masks: {some_of(list(map(str, best)))}. Keep one."
            )
        matches[file] = best[0]
    return matches
