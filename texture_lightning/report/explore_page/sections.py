"""The archive's part of the page, in plain values so that its index can keep them."""

from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.names import counted, distinct_names, value_range
from texture_lightning.data.splitting.groups import interleave
from texture_lightning.report.explore_page.cards import card, label_text
from texture_lightning.report.explore_page.inventory import (
    describe_labels,
    inventory,
    shared_fields,
)
from texture_lightning.report.explore_page.mosaic import mosaic

_PICTURES_PER_ROW = 6
_MAX_OUTLIERS, _MAX_SUSPECTS, _MAX_FIELDS, _MAX_FAILED = 12, 42, 6, 50


def describe_archive(
    images: ImageSet,
    table: pd.DataFrame,
    points: np.ndarray,
    from_centre: np.ndarray,
    failed: pd.DataFrame,
    searched: bool,
    notes: list[str],
) -> dict[str, Any]:
    """Return the variables of `explore/page.html`.

    Args:
        images: The micrographs that could be read.
        table: Their rows of `images.csv`.
        points: Their compressed features.
        from_centre: Each one's distance from the centre of its group.
        failed: The `path` and `error` of the other files.
        searched: Whether overlaps were searched for.
        notes: What else the reader should know.
    """

    def cards(rows: pd.DataFrame) -> list[dict[str, str]]:
        records = rows.to_dict("index").items()
        return [card(images, number, row, row.get("note", "")) for number, row in records]

    typical = table.iloc[np.argsort(from_centre, kind="stable")]
    groups = [
        {"number": number, "about": _about(own)} | {"pictures": cards(_varied(own))}
        for number, own in typical.groupby("group")
    ]
    isolated = table.dropna(subset="isolation").sort_values("isolation", ascending=False)
    isolated = isolated.drop_duplicates("field")[: min(_MAX_OUTLIERS, -(-len(table) // 10))]
    isolated = isolated.assign(note=isolated["isolation"].map("distance {:.2f}".format))
    repeats, suspects = _repeats(table), _suspects(table)
    fields = counted(table["field"].nunique(), "separate field")
    return {
        "lead": f"{counted(len(table), 'micrograph')}, showing {fields} of view, "
        f"in {counted(len(groups), 'group')} of like textures.",
        "findings": _findings(table, len(suspects), len(failed)),
        "notes": notes,
        "inventory": inventory(table, searched),
        "map": mosaic(images, table, points),
        "count": len(table),
        "colourings": [name for name in ("group", "label", "specimen") if _varies(table, name)],
        "groups": groups,
        "outliers": cards(isolated),
        "usual_distance": f"{table['isolation'].median():.2f}" if len(isolated) else "",
        "suspects": cards(suspects[:_MAX_SUSPECTS]),
        "repeats": [
            {"count": len(own), "pictures": cards(own[:_PICTURES_PER_ROW])} for own in repeats
        ],
        "failed": failed[:_MAX_FAILED].to_numpy().tolist(),
    }


def _findings(table: pd.DataFrame, suspects: int, failed: int) -> list[str]:
    found, copies, views = [], int((table["copy_of"] != "").sum()), int(shared_fields(table).sum())
    found += [f"Exact copies: {copies}."] * bool(copies)
    found += [f"Images that overlap another: {views}."] * bool(views)
    if "label_doubt" in table:
        found.append(f"Labels that are probably wrong: {suspects} of {table['label'].count()}.")
    elif "label" in table:
        found.append("The labels weren't checked: they are too few, or don't follow the texture.")
    return found + [f"Files that couldn't be read: {failed}."] * bool(failed)


def _varied(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the first few rows, each of another field and, if possible, another specimen."""
    return interleave(rows.drop_duplicates("field"), "specimen")[:_PICTURES_PER_ROW]


def _about(group: pd.DataFrame) -> str:
    specimens, sizes = len(distinct_names(group["specimen"])), group["pixel_size"].dropna()
    about = counted(len(group), "micrograph")
    about += f" of {counted(specimens, 'known specimen')}" if specimens else ""
    about += f", at {value_range(sizes)} µm a pixel." if len(sizes) else "."
    return about + (f" Labels: {describe_labels(group['label'])}." if "label" in group else "")


def _suspects(table: pd.DataFrame) -> pd.DataFrame:
    if "label_doubt" not in table:
        return table[:0]
    rows = table[table["label_doubt"] > 1].sort_values("label_doubt", ascending=False)
    return rows.assign(note=[f"looks like {label_text(own)}" for own in rows["suggested_label"]])


def _repeats(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the fields that several images show, those with clashing names or labels first."""
    rows = table[table["field"].duplicated(keep=False)]
    rows = rows.assign(note=np.where(rows["copy_of"] != "", "exact copy", ""))
    named = rows.filter(["label", "specimen"]).replace("", None)
    clash = (named.groupby(rows["field"]).nunique() > 1).any(axis=1)
    order = pd.DataFrame({"clash": clash, "size": rows["field"].value_counts()})
    chosen = order.sort_values(["clash", "size"], ascending=False).index[:_MAX_FIELDS]
    return [rows[rows["field"] == field] for field in chosen]


def _varies(table: pd.DataFrame, column: str) -> bool:
    return column in table and table[column].nunique() > 1
