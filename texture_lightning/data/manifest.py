"""The manifest: one row for each micrograph of a data set."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from texture_lightning.data.names import distinct_names, natural_key
from texture_lightning.errors import InputError

COLUMNS = ("file", "path", "target", "specimen", "pixel_size", "split")
# An image set acts on the first three wherever a manifest has them, and writes the others.
_RESERVED_COLUMNS = ["exclude", "change", "tile_step", "field", "page", "scene", "error"]
_RESERVED_COLUMNS += ["width", "height", "colour", "brightness"]


class MissingFiles(InputError):
    """A listing that is sound but for files that are gone. `present` lists the others."""

    def __init__(self, message: str, manifest: pd.DataFrame) -> None:
        super().__init__(message)
        self.present = manifest[[Path(file).is_file() for file in manifest["file"]]]


def make_manifest(
    files: Sequence[Path],
    root: Path,
    target: Sequence[str] | Sequence[float] | pd.Series | str,
    *,
    specimen: Sequence[str] | pd.Series | str = "",
    pixel_size: Sequence[float] | pd.Series | float = np.nan,
    split: Sequence[str] | str = "",
    details: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Build a manifest, sorted by path so that the order of listing can't change a split.

    Each column takes one value for every file, by position, or a single value for all.

    Args:
        files: The micrographs.
        root: The folder that `path` is relative to, for the files below it.
        target: Class names or numbers.
        specimen: The piece of material shown; empty where unknown.
        pixel_size: Micrometres a pixel; NaN where unknown.
        split: `train`, `val` or `test` where the data set brings its own split.
        details: Further columns. One with a reserved name gets the suffix " (table)".
    """
    root = absolute(root)
    files = [absolute(file) for file in files]
    paths = [(f.relative_to(root) if f.is_relative_to(root) else f).as_posix() for f in files]
    values = ([str(file) for file in files], paths, target, specimen, pixel_size, split)
    manifest = pd.DataFrame(
        {
            name: value.tolist() if isinstance(value, pd.Series) else value
            for name, value in zip(COLUMNS, values, strict=True)
        }
    )
    numeric = pd.api.types.is_numeric_dtype(manifest["target"])
    manifest = manifest.astype({"target": float if numeric else str, "pixel_size": float})
    if details is not None:
        details = details.rename(
            columns={name: f"{name} (table)" for name in (*COLUMNS, *_RESERVED_COLUMNS)}
        )
        manifest = manifest.join(details.reset_index(drop=True))
    order = sorted(range(len(paths)), key=lambda row: natural_key(paths[row]))
    return manifest.iloc[order].reset_index(drop=True)


def array_manifest(
    arrays: Sequence[np.ndarray], target: Sequence[str] | Sequence[float] | str = ""
) -> pd.DataFrame:
    """Build a manifest of images in memory: `file` is empty, and `array` holds the image."""
    names = [Path(f"array {number}") for number in range(len(arrays))]
    held = pd.Series([np.asarray(array) for array in arrays], dtype=object)
    return make_manifest(names, Path(), target).assign(file="", array=held)


def class_names(manifest: pd.DataFrame) -> list[str]:
    """Return the classes in natural order (2 before 10), or none for a numeric target."""
    if pd.api.types.is_numeric_dtype(manifest["target"]):
        return []
    return distinct_names(manifest["target"])


def root_of(manifest: pd.DataFrame) -> str:
    """Return the folder that the paths start from, or nothing if all are absolute."""
    for file, path in zip(manifest["file"], map(PurePosixPath, manifest["path"]), strict=True):
        if file and not Path(path).is_absolute():
            return str(Path(file).parents[len(path.parts) - 1])
    return ""


def absolute(path: Path | str) -> Path:
    """Make a path absolute without following links, whose own place may give their class."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111
