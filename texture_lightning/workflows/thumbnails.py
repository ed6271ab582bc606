"""The small pictures of predicted micrographs, which need no plotting library."""

from dataclasses import replace
from pathlib import PurePosixPath

import cv2
import numpy as np
import pandas as pd

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.preparation import Preparation
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.methods.novelty import Finding
from texture_lightning.report.novelty_map import novelty_picture
from texture_lightning.report.rendering import thumbnail


def picture_name(path: str, kind: str) -> str:
    """Name a micrograph's picture. Even that of an absolute path belongs below the one folder."""
    parts = (part.replace(":", "") for part in PurePosixPath(path).parts if part.strip("/."))
    return f"{'/'.join(parts)}.{kind}"


def draw_novelty(
    drawn: dict[str, bytes], images: ImageSet, outputs: Outputs, findings: list[Finding]
) -> None:
    """Add `<path>.novelty.jpg` of each image that has a map to `drawn`."""
    for row, (path, found) in enumerate(zip(images.manifest["path"], findings, strict=True)):
        if found.map is not None:
            picture = novelty_picture(images.image(row), images.valid(row), found.map)
            drawn[picture_name(path, "novelty.jpg")] = picture


def make_thumbnails(
    listing: pd.DataFrame,
    paths: set[str],
    drawn: dict[str, bytes],
    preparation: Preparation,
) -> dict[str, str]:
    """Shrink each path's novelty map in `drawn`, or else its pixels, which are still cached."""
    if not paths:
        return {}
    as_read = replace(preparation, tile_size=None, resample_to=None, colour=True)
    images = ImageSet.read(listing, as_read, keep_going=True)

    def pixels(row: int, path: str) -> np.ndarray:
        if content := drawn.get(picture_name(path, "novelty.jpg")):
            return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), 1))[..., ::-1]
        return images.image(row)

    rows = images.manifest["path"].items()
    return {path: thumbnail(pixels(row, path)) for row, path in rows if path in paths}
