"""Finding the archived micrographs that are most like new ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from texture_lightning.data.image_set import ImageSet
from texture_lightning.evaluation.similarity import nearest, unit_vectors
from texture_lightning.workflows.archive.index import Index

# Only so many of the best matches are aligned with a query, since each takes a while.
_ALIGNED = 10


def find_similar(
    index: Index, queries: ImageSet, features: np.ndarray, count: int, find_overlaps: bool
) -> pd.DataFrame:
    """Return the rows of `similar.csv`, and the manifest rows of each as `asked` and `found`."""
    vectors = unit_vectors(features, index.centre, index.scale)
    tables = []
    for asked, (rows, distances) in enumerate(
        zip(*nearest(vectors, index.vectors, count), strict=True)
    ):
        query, matches = queries.manifest.iloc[[asked]], index.manifest.iloc[rows]
        fields = _fields_shown(index, query, rows[:_ALIGNED] if find_overlaps else rows[:0])
        columns = {
            "query": query["path"].iloc[0],
            "rank": np.arange(len(rows)) + 1,
            "path": matches["path"].to_numpy(),
            "distance": distances.astype(float).round(4),
            "same_field": matches["field"].isin(fields).to_numpy(),
        }
        tables.append(pd.DataFrame(columns | {"asked": asked, "found": rows}))
    return pd.concat(tables, ignore_index=True)


def whole_images(index: Index, manifest: pd.DataFrame) -> ImageSet:
    """Return some surveyed micrographs without tiles, and without reading any file."""
    return ImageSet(manifest, replace(index.preparation, tile_size=None))


def _fields_shown(index: Index, query: pd.DataFrame, candidates: np.ndarray) -> pd.Series:
    """Return the archive's fields that a query is a copy or a view of."""
    archived = index.manifest
    copies = archived["field"][archived["digest"] == query["digest"].iloc[0]]
    if len(copies) or not len(candidates):
        return copies
    together = pd.concat([query.assign(listed=-1), archived.iloc[candidates]], ignore_index=True)
    fields = whole_images(index, together).with_fields(True).manifest["field"].to_numpy()
    return archived["field"].iloc[candidates[fields[1:] == fields[0]]]
