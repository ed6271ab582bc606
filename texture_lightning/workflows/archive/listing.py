"""Listing an archive, with whatever labels and specimens its folders or its table give."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.cache import content_key
from texture_lightning.data.datasets.folder import IMAGE_SUFFIXES, list_folder, walk_entries
from texture_lightning.data.manifest import MissingFiles, absolute
from texture_lightning.data.sources import is_table, list_images
from texture_lightning.data.tables.manifest import list_table
from texture_lightning.errors import InputError

_WATCHED = (*IMAGE_SUFFIXES, ".txt", ".hdr")  # a side-car file may give the pixel size


@dataclass(frozen=True)
class Contents:
    """Where an archive's images are. The fields are options of `explore`."""

    sources: list[Path | np.ndarray]
    root: str | Path | None
    exclude: str | Path | None
    layout: str
    table_options: dict[str, Any]

    def listing(self) -> tuple[pd.DataFrame, list[str]]:
        """Return a manifest of every image, labelled or not, and a note if labels were unclear."""
        options, seen = self.table_options, set[str]()
        with _new_messages_only(seen):
            listing = list_images(self.sources, exclude=self.exclude, root=self.root, **options)
        if self.exclude:
            listing = listing[~listing["file"].str.startswith(f"{absolute(self.exclude)}{os.sep}")]
        try:
            with _new_messages_only(seen):
                labelled = self._labelled()
        except MissingFiles as error:  # they are reported with the others that can't be read
            labelled = error.present
        except InputError as error:
            if options.get("target") or self.layout != "auto":
                raise
            return listing, [f"No labels were read. {error}".replace("--data.", "--")]
        if labelled is None:
            return listing, []
        found = labelled.set_index("file").reindex(listing["file"]).set_index(listing.index)
        specimens = found["specimen"].fillna(listing["specimen"])
        return listing.assign(target=found["target"].replace("", None), specimen=specimens), []

    def key(self) -> str | None:
        """Return a key that changes when a file is added, removed or saved. Arrays have none."""
        paths = [absolute(source) for source in self.sources if isinstance(source, Path)]
        if len(paths) < len(self.sources):
            return None
        folders = [absolute(self.root or path.parent) if is_table(path) else path for path in paths]
        files = [
            entry.path
            for folder in (*folders, *([absolute(self.exclude)] if self.exclude else []))
            if folder.is_dir()
            for entry in walk_entries(folder)
            if entry.name.lower().endswith(_WATCHED)
        ]
        # With several sources, the paths that are shown start from the working folder.
        return content_key(
            self, Path.cwd(), stamp([*map(str, filter(Path.is_file, paths)), *files])
        )

    def _labelled(self) -> pd.DataFrame | None:
        source = self.sources[0]
        if len(self.sources) > 1 or not isinstance(source, Path):
            return None
        if is_table(source):
            return list_table(source, self.root, **self.table_options)
        masks = [Path(self.exclude)] if self.exclude else []
        return list_folder(source, self.layout, without=masks) if source.is_dir() else None


@contextmanager
def _new_messages_only(seen: set[str]) -> Iterator[None]:
    """Both listings read the same folders or table, and would say the same of them."""

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in seen
        seen.add(record.getMessage())
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


def stamp(files: list[str]) -> str:
    """Hash files' names, sizes and times, which is far quicker than reading them."""
    found: list[object] = []
    for file in sorted(files):
        try:
            status = os.stat(file)  # noqa: PTH116
            found.append((file, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        except OSError:
            found.append(file)
    return content_key(found)
