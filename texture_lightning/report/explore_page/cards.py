"""A micrograph as the page shows it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from texture_lightning.data.image_set import ImageSet
from texture_lightning.report.rendering import thumbnail

_SIDE, _QUALITY = 192, 60


def card(
    images: ImageSet, micrograph: int, row: Mapping[Any, Any], note: str = ""
) -> dict[str, str]:
    """Return a micrograph's picture, and the name and facts of its `row` of `images.csv`."""
    source = thumbnail(images.original(micrograph), _SIDE, _QUALITY)
    return {"source": source, "name": row["path"], "facts": facts(row), "note": note}


def facts(row: Mapping[Any, Any]) -> str:
    """Give a micrograph's label, specimen and width of field, as far as they are known."""
    width = row["width"] * row["pixel_size"]
    known = [
        label_text(row.get("label")),
        row["specimen"] and f"specimen {row['specimen']}",
        pd.notna(width) and f"{float(f'{width:.3g}'):g}\u00a0µm\u00a0wide",
    ]
    return ", ".join(filter(None, known))


def label_text(label: Any) -> str:
    """Return a class's name or a rounded number, or nothing for a missing label."""
    return label if isinstance(label, str) else "" if pd.isna(label) else f"{label:.4g}"
