"""Listing micrographs whose folders give their class, specimen and split."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.datasets.layout import infer_layout, parse_layout, split_named
from texture_lightning.data.manifest import absolute, make_manifest
from texture_lightning.data.names import (
    distinct_names,
    merge_spellings,
    natural_key,
    normalize_name,
    some_of,
)
from texture_lightning.data.specimens import (
    SpecimenNames,
    distinguish_specimens,
    record_source,
    without_conditions,
)
from texture_lightning.errors import InputError
from texture_lightning.outputs import written_files

IMAGE_SUFFIXES = frozenset(
    {".tif", ".tiff", ".btf", ".tf8", ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp"}
    | {".webp", ".czi", ".lif", ".nd2"}
)
# Known not to be images. A file of any other type might be one, so the user hears of it.
_SIDE_CAR_SUFFIXES = frozenset(
    {".txt", ".hdr", ".xml", ".json", ".yaml", ".yml", ".ini", ".log", ".md", ".xmp", ".meta"}
    | {".csv", ".tsv", ".xls", ".xlsx", ".ods", ".doc", ".docx", ".db", ".sqlite", ".lnk"}
    | {".ckpt", ".onnx", ".html"}
)
_SYSTEM_NAMES = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
_UNSEEN_STARTS = (".", "events.out.tfevents.")
_MAX_DEPTH = 64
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
    remedy = "Export micrographs as TIFF, PNG, JPEG, BMP or WebP, or give CZI, LIF or ND2 files."
    if not images:
        unknown = f", only files of other types ({some_of(others)})" if others else ""
        raise InputError(f"{path} holds no images{unknown}. {remedy}")
    if others:
        log.warning(f"Passing over files of other types in {path}: {some_of(others)}. {remedy}")
    return images


def walk_files(folder: Path) -> Iterator[Path]:
    """Yield the user's visible files below `folder`, following links but not in a circle."""
    return (Path(entry.path) for entry in walk_entries(folder))


def walk_entries(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[os.DirEntry]:
    """Do the work of `walk_files`, without the cost of a `Path` for each file."""
    real = folder.resolve()
    if real in ancestors:
        return
    if len(ancestors) > _MAX_DEPTH:
        raise InputError(
            f"{folder.parents[_MAX_DEPTH - 1]} has folders nested more than {_MAX_DEPTH} deep, "
            "which is the limit. Move the images up, or that folder away."
        )
    try:
        with os.scandir(folder) as scan:
            entries = [(entry, entry.is_dir()) for entry in scan]
    except OSError as error:
        raise InputError(
            f"Can't list {folder}: {error.strerror}. Make it readable, or move it away."
        ) from error
    own_results = written_files(folder)
    for entry, is_folder in entries:
        name = entry.name
        if name.startswith(_UNSEEN_STARTS) or name in _SYSTEM_NAMES or name in own_results:
            continue
        if is_folder:
            yield from walk_entries(folder / name, ancestors | {real})
        else:
            yield entry


def existing_root(root: Path | str) -> Path:
    """Return the data root as an absolute path, or raise `InputError` if it is no folder."""
    root = absolute(root)
    if not root.is_dir():
        cause = "is not a folder" if root.exists() else "doesn't exist"
        raise InputError(f"{root} {cause}. Set --data.root to the folder of your micrographs.")
    return root


def list_folder(
    root: Path | str,
    layout: str = "auto",
    specimen_names: SpecimenNames = "auto",
    without: Iterable[Path | None] = (),
    labelled: bool = True,
) -> pd.DataFrame:
    """List a tree such as `[split/]class/[specimen/]image`.

    Args:
        root: The tree's top folder.
        layout: What each level stands for, such as `class/skip/specimen`, or `auto`.
        specimen_names: Whether one name in two classes is one specimen or two.
        without: Folders in the tree that hold no micrographs, such as those of masks.
        labelled: False reads a tree with no level of classes, `[split/][specimen/]image`.

    Returns:
        A manifest, with `specimen_source` in its `attrs`.

    Raises:
        InputError: If the folder is missing, or its layout has no reading or two.
    """
    root = existing_root(root)
    others, files = [absolute(folder) for folder in without if folder], find_images(root)
    files = [file for file in files if not any(map(file.is_relative_to, others))] or files
    folders = {file: file.relative_to(root).parts[:-1] for file in files}
    labelled = labelled and _has_classes(folders.values(), layout)
    if not labelled:
        folders, layout = _as_one_class(folders, layout)
    tree = set(folders.values())
    levels = infer_layout(root, tree) if layout == "auto" else parse_layout(layout, root, tree)
    needed = max(depth for depth, level in enumerate(levels) if level in ("class", "split"))
    loose = [file.relative_to(root) for file, parts in folders.items() if len(parts) <= needed]
    if len(loose) == len(folders):
        raise InputError(f"The images in {root} are in no class folder. {_LAYOUTS}")
    if loose:
        log.warning(f"Passing over images in {root} that are in no class folder: {some_of(loose)}.")
    folders = {file: parts for file, parts in folders.items() if len(parts) > needed}

    def names_of(level: str) -> list[str]:
        return [dict(zip(levels, parts, strict=False)).get(level, "") for parts in folders.values()]

    classes = merge_spellings(names_of("class"), "classes")
    names = _merge_conditions(names_of("specimen")) if layout == "auto" else names_of("specimen")
    found = "/".join(levels if labelled else [level for level in levels if level != "class"])
    specimens = distinguish_specimens(
        merge_spellings(names, "specimens"),
        classes,
        specimen_names,
        str(root),
        f"--data.layout {found.replace('specimen', 'skip')}",
    )
    splits = [split_named(name) for name in names_of("split")]
    manifest = make_manifest(list(folders), root, classes, specimen=specimens, split=splits)
    in_words = f"the folders, read as {found}{'/' * bool(found)}image"
    if skipped := distinct_names(names_of("skip")):
        in_words += f" (--data.layout; skipping {some_of(skipped)})"
    rule = "per_class" if specimen_names == "per_class" else "shared"
    record_source(manifest, in_words, layout=found, specimen_names=rule)
    return manifest


def _has_classes(folders: Iterable[tuple[str, ...]], layout: str) -> bool:
    """Tell whether a layout names classes or, if it is auto, any folder may be one."""
    if layout != "auto":
        return not set(layout.strip("/").split("/")) <= {"split", "specimen", "skip", "image"}
    names = {name for parts in folders for name in parts}
    splits = set(map(split_named, names))
    return bool(names) and ("" in splits or "train" not in splits)


def _as_one_class(
    folders: dict[Path, tuple[str, ...]], layout: str
) -> tuple[dict[Path, tuple[str, ...]], str]:
    """Put a nameless class above each file's folders, or in place of a lone top folder."""
    if layout != "auto":
        levels = layout.strip("/").replace("class", "skip")
        return {file: ("", *parts) for file, parts in folders.items()}, f"class/{levels}"
    lone = len({parts[:1] for parts in folders.values()}) == 1
    return {file: ("", *parts[lone:]) for file, parts in folders.items()}, layout


def _merge_conditions(names: list[str]) -> list[str]:
    """Make one specimen of `S1_500x` and `S1_2000x`."""
    bare = {name: without_conditions(name) for name in sorted(set(names), key=natural_key)}
    if len(set(map(normalize_name, bare.values()))) == len(set(map(normalize_name, bare))):
        return names
    changes = [f"{name!r} as {short!r}" for name, short in bare.items() if name != short]
    log.warning(
        f"Some specimen folders differ only in how pictures were taken. Reading {some_of(changes)}."
        " To keep them apart, name the levels with --data.layout."
    )
    return [bare[name] for name in names]
