"""A split as a checkpoint stores it, and finding its images again."""

from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.splitting.splits import Part, Split
from texture_lightning.errors import InputError

Record = dict[str, Any]
_COLUMNS = ["path", "digest", "fingerprint", "target", "specimen", "field", "pixel_size"]


def record_split(images: ImageSet, split: Split) -> Record:
    """Describe a split in plain values. `parts` has one entry a tile if the split is by tile."""
    counts = [images.count(row) for row in range(len(images.manifest))]
    by_micrograph = np.split(split.parts, np.cumsum(counts)[:-1])
    keep = None if split.test_level == "tile" else 1
    return {
        "micrographs": images.manifest[_COLUMNS].to_dict("list"),
        "parts": [[str(part) for part in parts[:keep]] for parts in by_micrograph],
        "test_level": split.test_level,
        "val_level": split.val_level,
        "notes": list(split.notes),
    }


def recorded_micrographs(record: Record) -> pd.DataFrame:
    """Return a record's micrographs, with a `parts` column of lists."""
    return pd.DataFrame(record["micrographs"]).assign(parts=record["parts"])


def split_table(record: Record) -> pd.DataFrame:
    """Return the rows of `split.csv`."""
    rows = recorded_micrographs(record).explode("parts").rename(columns={"parts": "split"})
    rows["tile"] = rows.groupby(level=0).cumcount() if record["test_level"] == "tile" else ""
    return rows.loc[rows["split"] != "", ["path", "tile", "specimen", "split"]]


def holding(micrographs: pd.DataFrame, *parts: Part) -> np.ndarray:
    """Mark the recorded micrographs that have a tile in any of `parts`."""
    return np.array([not set(parts).isdisjoint(own) for own in micrographs["parts"]], bool)


def find_recorded(manifest: pd.DataFrame, record: Record, source: str) -> pd.DataFrame:
    """Return the recorded micrographs that a surveyed manifest still has, known by their pixels."""
    stored = recorded_micrographs(record)
    # Numbering the copies of an image pairs them off one to one.
    left, right = (
        frame.assign(copy=frame.groupby("digest").cumcount())
        for frame in (
            stored,
            manifest.drop(columns=["path", "field", "fingerprint"], errors="ignore"),
        )
    )
    found = left.merge(right, on=["digest", "copy"], suffixes=("", "_now"))
    scale_changed = ~np.isclose(found["pixel_size"], found["pixel_size_now"], equal_nan=True)
    for column, changed in (
        ("target", found["target"].astype(object) != found["target_now"].astype(object)),
        ("specimen", (found["specimen"] != found["specimen_now"]) & (found["specimen_now"] != "")),
        ("pixel_size", scale_changed & found["pixel_size_now"].notna()),
    ):
        if changed.any():
            row = found[changed].iloc[0]
            raise InputError(
                f"{source} has changed since training: the {column} of {row['path']} was "
                f"{row[column]!s} and is now {row[f'{column}_now']!s}. Restore it, or fit again."
            )
    return found.drop(columns=["copy", "target_now", "specimen_now", "pixel_size_now"])


def recorded_split(images: ImageSet, record: Record) -> Split:
    """Rebuild the split over an image set of the micrographs that `find_recorded` returned."""
    parts = [
        np.broadcast_to(np.array(own, object), images.count(row))
        for row, own in enumerate(images.manifest["parts"])
    ]
    notes = list(record["notes"])
    return Split(np.concatenate(parts), record["test_level"], record["val_level"], notes)
