"""One picture of what was kept of a data set, what was left out, and where its tiles lie."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from texture_lightning.data.image_set import ImageSet
from texture_lightning.files import atomic_path

CONTACT_SHEET = "contact_sheet.png"
_MAX_IMAGES, _COLUMNS = 24, 6
_MIN_COLUMNS = 3  # room for the legend
_SIDE, _GAP, _LINE = 280, 8, 18
_LEFT_OUT, _TILE = (255, 0, 160), (255, 220, 0)


def write_contact_sheet(images: ImageSet, path: Path) -> None:
    """Write a PNG of up to 24 micrographs, those with the most left out first."""
    chosen = _chosen(images)
    thumbnails = [_thumbnail(images, micrograph) for micrograph in chosen]
    columns = min(_COLUMNS, max(len(chosen), _MIN_COLUMNS))
    across = _SIDE + _GAP
    down = max((thumbnail.height for thumbnail in thumbnails), default=0) + 2 * _LINE + _GAP
    size = _GAP + columns * across, 2 * _LINE + -(-len(chosen) // columns) * down
    sheet = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    legend = "Pink is left out; yellow squares are tiles. Data bars are already cut."
    draw.text(
        (_GAP, _GAP),
        f"{len(chosen)} of {len(images.manifest)} micrographs. {legend}",
        "black",
        font,
    )
    for place, (micrograph, thumbnail) in enumerate(zip(chosen, thumbnails, strict=True)):
        left, top = _GAP + place % columns * across, 2 * _LINE + place // columns * down
        sheet.paste(thumbnail, (left, top))
        row = images.manifest.iloc[micrograph]
        name = " ".join(row["path"].split())[-_SIDE // 4 :]
        while draw.textlength(name, font) > _SIDE:
            name = "..." + name[6:]
        facts = f"Left out: {1 - row['valid_share']:.1%}. Tiles: {images.count(micrograph)}."
        draw.text((left, top + thumbnail.height + 2), f"{name}\n{facts}", "black", font)
    with atomic_path(Path(path)) as scratch:
        sheet.save(scratch, "PNG", compress_level=1)


def _chosen(images: ImageSet) -> list[int]:
    """Order by the share left out. Equals are spread over the set, so that every class shows."""
    shares = images.manifest["valid_share"].to_numpy().round(3)
    spread = np.arange(len(shares)) % max(len(shares) // _MAX_IMAGES, 1)
    # One long stack mustn't crowd out the other files.
    later_page = images.manifest["page"].to_numpy() > 1
    return np.lexsort((spread, later_page, shares))[:_MAX_IMAGES].tolist()


def _thumbnail(images: ImageSet, micrograph: int) -> Image.Image:
    shape = images.shapes[micrograph]
    scale = _SIDE / shape.max()
    size = np.maximum(shape[::-1] * scale, 1).round().astype(int).tolist()
    picture = Image.fromarray(_shrunk(images.original(micrograph), size)).convert("RGB")
    if images.manifest["valid_share"].iloc[micrograph] < 1:
        opacity = (255 - _shrunk(images.valid(micrograph), size, gain=255)) // 2
        picture.paste(_LEFT_OUT, mask=Image.fromarray(opacity))
    draw, side = ImageDraw.Draw(picture), images.preparation.tile_size or shape.max()
    own = images.table[images.table["micrograph"] == micrograph]
    for corner in own[["left", "top"]].to_numpy():
        start = corner * scale
        end = np.maximum(np.minimum((corner + side) * scale, size) - 1, start)
        draw.rectangle([*start, *end], outline=_TILE)
    return picture


def _shrunk(pixels: np.ndarray, size: list[int], gain: int = 1) -> np.ndarray:
    step = max(max(pixels.shape) // (4 * _SIDE), 1)
    return cv2.resize(pixels[::step, ::step] * np.uint8(gain), size, interpolation=cv2.INTER_AREA)
