"""From an archive's images to its index."""

import numpy as np
import pandas as pd
import torch

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.task import MAX_CLASSES, Task
from texture_lightning.evaluation.label_errors import label_doubts
from texture_lightning.evaluation.linear_head import feature_scale
from texture_lightning.evaluation.similarity import (
    compressed,
    isolation,
    texture_groups,
    unit_vectors,
)
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.report.explore_page.sections import describe_archive
from texture_lightning.workflows.archive.embedding import mean_features
from texture_lightning.workflows.archive.index import Index

# What an image set needs to give a micrograph's pixels again.
_KEPT = ["file", "path", "array", "exclude", "digest", "page", "scene", "listed", "error", "field"]
_FACTS = ["width", "height", "colour", "pixel_size", "bar_rows", "valid_share"]


def build_index(
    read: ImageSet,
    settings: ModelSettings,
    device: torch.device,
    find_overlaps: bool,
    notes: list[str],
) -> Index:
    """Describe the micrographs that were `read`, and find their groups, outliers and overlaps."""
    images = read.with_fields(find_overlaps)
    manifest, features = images.manifest, mean_features(images, settings, device)
    centre, scale = features.mean(axis=0), feature_scale(features)
    vectors = unit_vectors(features, centre, scale)
    points = compressed(vectors)
    groups, from_centre = texture_groups(points)
    first = manifest.groupby("digest")["path"].transform("first")
    table = manifest[["path", "specimen", *_FACTS]].assign(
        copy_of=first.where(first != manifest["path"], ""),
        field=pd.factorize(manifest["field"])[0] + 1,
        group=groups,
        isolation=isolation(points, manifest["field"].to_numpy()).round(4),
    )
    table = table.join(_labels(points, manifest))
    failed = read.failed[["path", "error"]]
    page = describe_archive(images, table, points, from_centre, failed, find_overlaps, notes)
    whole = table.select_dtypes(int).columns
    table = table.astype(dict.fromkeys(whole, "Int64") | {"colour": "boolean"}).assign(error="")
    return Index(
        manifest.filter([*_KEPT, *_FACTS]),
        pd.concat([table, failed], ignore_index=True),
        images.preparation,
        page,
        vectors.astype(np.float16),
        centre,
        scale,
    )


def _labels(points: np.ndarray, manifest: pd.DataFrame) -> pd.DataFrame:
    """Return `label` if there are several and, if they can be checked, the doubts about them."""
    rows = manifest[manifest["target"].notna() & (manifest["target"] != "")]
    count = rows["target"].nunique()
    found = rows[["target"] if count > 1 else []].rename(columns={"target": "label"})
    if count < 2 or (count > MAX_CLASSES and rows["target"].dtype != float):
        return found
    doubts = label_doubts(points[rows.index], rows, Task.of(rows, "auto", "The archive"))
    return found if doubts is None else found.join(doubts.round(4))
