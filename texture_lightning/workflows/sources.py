"""Unlabelled images, named as files, folders or a table."""

import json
from pathlib import Path

import pandas as pd

from texture_lightning.data.datasets.folder import find_images
from texture_lightning.data.manifest import make_manifest
from texture_lightning.data.tables.manifest import list_table
from texture_lightning.errors import InputError

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def list_images(
    images: Path | list[Path], root: Path | None = None, **columns: str | None
) -> pd.DataFrame:
    """Return a manifest without targets. Paths are shown relative to a lone folder."""
    sources = images if isinstance(images, list) else [images]
    given = [option for option, column in columns.items() if column is not None]
    if given and not any(source.suffix.lower() in _TABLE_SUFFIXES for source in sources):
        raise InputError(f"--{given[0]} is about a table. Give one as --images, or drop it.")
    manifests = []
    for source in sources:
        if source.suffix.lower() in _TABLE_SUFFIXES:
            manifests.append(list_table(source, root, labelled=False, **columns))  # type: ignore[arg-type]
        else:
            base = source if source.is_dir() and len(sources) == 1 else Path()
            # Among several, a missing file is one more that can't be read.
            files = find_images(source) if source.exists() or len(sources) == 1 else [source]
            manifests.append(make_manifest(files, base, ""))
    if not sum(map(len, manifests)):
        raise InputError(
            f"There are no images in {', '.join(map(str, sources))}. Give --images a TIFF, PNG, "
            "JPEG or BMP file, a folder of them, or a table."
        )
    return pd.concat(manifests).drop_duplicates("file").reset_index(drop=True)


def with_list_of_images(arguments: list[str]) -> list[str]:
    """Let `--images` take several words, as a shell's wildcard gives them."""
    words, collecting = [], False
    for word in arguments:
        if word.startswith("-") or not collecting:
            collecting = word == "--images"
            words += [] if collecting else [word]
        else:
            # Quoted, so that the parser doesn't read a name as YAML.
            words.append(f"--images+={json.dumps([word], ensure_ascii=False)}")
    return words
