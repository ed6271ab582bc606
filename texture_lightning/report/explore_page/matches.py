"""The answer to "have we seen this before?"."""

from typing import Any

import pandas as pd

from texture_lightning.data.image_set import ImageSet
from texture_lightning.evaluation.similarity import NEIGHBOURS
from texture_lightning.report.explore_page.cards import card

_MAX_QUERIES, _MAX_MATCHES = 20, 5


def worth_showing(similar: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `find_similar` that get a picture."""
    return similar[(similar["asked"] < _MAX_QUERIES) & (similar["rank"] <= _MAX_MATCHES)]


def describe_matches(
    similar: pd.DataFrame, queries: ImageSet, found: ImageSet, table: pd.DataFrame
) -> dict[str, Any]:
    """Describe a search, given the images `found` for the rows worth showing, and `images.csv`."""
    seen = similar.groupby("asked")["same_field"].any()
    entries: list[dict[str, Any]] = []
    usual = table["isolation"].quantile(0.9)
    for asked, rows in worth_showing(similar).reset_index(drop=True).groupby("asked"):
        pictures = [
            card(found, place, table.iloc[row["found"]], f"distance {row['distance']:.2f}")
            | {"same_field": row["same_field"]}
            for place, row in rows.to_dict("index").items()
        ]
        verdict = "This field of view wasn't found. The closest textures follow."
        if seen[asked]:
            verdict = "This field of view is already in the archive."
        elif rows["distance"][:NEIGHBOURS].mean() > usual:
            verdict = "Nothing is close: 9 in 10 archived images have closer matches."
        query = card(queries, asked, queries.manifest.iloc[asked])
        entries.append({"query": query, "verdict": verdict, "matches": pictures})
    lead = f"Fields of view already in the archive: {seen.sum()} of {len(seen)} searched for."
    lead = entries[0]["verdict"] if len(seen) == 1 else lead
    return {"lead": lead, "entries": entries, "more": len(seen) - len(entries)}
