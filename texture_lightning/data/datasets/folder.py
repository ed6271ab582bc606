"""Listing micrographs whose folders give their class, specimen and split."""

import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.manifest import absolute, make_manifest
from texture_lightning.data.names import merge_spellings, natural_key, normalize_name, some_of
from texture_lightning.errors import InputError

IMAGE_SUFFIXES = frozenset(
    {".tif", ".tiff", ".btf", ".tf8", ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp"}
)
# Known not to be images. A file of any other type might be one, so the user hears of it.
_SIDE_CAR_SUFFIXES = frozenset(
    {".txt", ".hdr", ".xml", ".json", ".yaml", ".yml", ".ini", ".log", ".md", ".xmp", ".meta"}
    | {".csv", ".tsv", ".xls", ".xlsx", ".ods", ".doc", ".docx", ".db", ".sqlite", ".lnk"}
)
_SYSTEM_NAMES = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
_SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_LAYOUTS = (
    "Arrange them as class/image or class/specimen/image, or give their classes with --data.table."
)


def find_images(path: Path | str) -> list[Path]:
    """Return the file `path`, or the images anywhere below the folder `path`, in natural order.

    Raises:
        InputError: If `path` doesn't exist or holds no image.
    """
    path = absolute(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path} doesn't exist. Give the path of your micrographs.")
    images, others = [], []
    for file in sorted(walk_files(path), key=lambda file: natural_key(file.as_posix())):
        if file.suffix.lower() in IMAGE_SUFFIXES:
            images.append(file)
        elif file.suffix.lower() not in _SIDE_CAR_SUFFIXES:
            others.append(file.relative_to(path).as_posix())
    remedy = "Export micrographs as TIFF, PNG, JPEG or BMP."
    if not images:
        unknown = f", only files of other types ({some_of(others)})" if others else ""
        raise InputError(f"{path} holds no images{unknown}. {remedy}")
    if others:
        log.warning(f"Passing over files of other types in {path}: {some_of(others)}. {remedy}")
    return images


def walk_files(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the visible files below `folder`, following links unless they lead in a circle."""
    real = folder.resolve()
    if real in ancestors:
        return
    try:
        with os.scandir(folder) as scan:
            entries = [(entry.name, entry.is_dir()) for entry in scan]
    except OSError as error:
        raise InputError(
            f"Can't list {folder}: {error.strerror}. Make it readable, or move it away."
        ) from error
    for name, is_folder in entries:
        if name.startswith(".") or name in _SYSTEM_NAMES:
            continue
        if is_folder:
            yield from walk_files(folder / name, ancestors | {real})
        else:
            yield folder / name


def existing_root(root: Path | str) -> Path:
    """Return the data root as an absolute path, or raise `InputError` if it is no folder."""
    root = absolute(root)
    if not root.is_dir():
        cause = "is not a folder" if root.exists() else "doesn't exist"
        raise InputError(f"{root} {cause}. Set --data.root to the folder of your micrographs.")
    return root


def list_folder(root: Path | str) -> pd.DataFrame:
    """List a tree of `[split/]class/[specimen/]image`.

    Raises:
        InputError: If the folder is missing or has another layout.
    """
    root = existing_root(root)
    folders = {file: file.relative_to(root).parts[:-1] for file in find_images(root)}
    class_depth = int(_is_split(root, {parts[0] for parts in folders.values() if parts}))
    loose = [file.relative_to(root) for file, parts in folders.items() if len(parts) <= class_depth]
    if len(loose) == len(folders):
        raise InputError(f"The images in {root} are in no class folder. {_LAYOUTS}")
    if loose:
        log.warning(f"Passing over images in {root} that are in no class folder: {some_of(loose)}.")
    folders = {file: parts for file, parts in folders.items() if len(parts) > class_depth}

    def names_at(depth: int) -> list[str]:
        return [parts[depth] if depth < len(parts) else "" for parts in folders.values()]

    return make_manifest(
        list(folders),
        root,
        merge_spellings(names_at(class_depth), "classes"),
        specimen=merge_spellings(names_at(class_depth + 1), "specimens"),
        split=[_SPLITS[normalize_name(name)] for name in names_at(0)] if class_depth else "",
    )


def _is_split(root: Path, top_folders: set[str]) -> bool:
    """Tell whether the top folders are splits. Beside other classes, "test" is just a class."""
    splits = {
        _SPLITS[normalize_name(name)] for name in top_folders if normalize_name(name) in _SPLITS
    }
    others = sorted(name for name in top_folders if normalize_name(name) not in _SPLITS)
    if "train" in splits and others:
        raise InputError(
            f"{root} has a train folder beside {some_of(others)}. Move those away, or name them "
            "val or test; if train is a class, rename it."
        )
    if splits and not others and "train" not in splits:
        raise InputError(
            f"{root} has images in {some_of(sorted(top_folders))} but none in a train folder. "
            "Add one, or set --data.root to a folder of class folders."
        )
    return "train" in splits
