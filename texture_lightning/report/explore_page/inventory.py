"""What an archive holds, counted."""

import numpy as np
import pandas as pd

from texture_lightning.data.names import counted, distinct_names, some_of, value_range

_SCALE_BANDS = 6


def inventory(table: pd.DataFrame, searched: bool) -> list[tuple[str, str]]:
    """Return a heading and a sentence for each fact of `images.csv`."""
    sizes = table["width"].astype(str) + " x " + table["height"].astype(str)
    bars, lost = table["bar_rows"] > 0, 1 - table["valid_share"]
    marks = "None found."
    if lost.any():
        marks = (
            f"Left out of {_images(lost > 0)}: typically {lost[lost > 0].median():.1%} of the "
            f"area, and at most {lost.max():.1%}, in {table['path'][lost.idxmax()]}."
        )
    copies, views = table["copy_of"] != "", shared_fields(table)
    overlaps = f"{_images(views)} show {counted(table['field'][views].nunique(), 'field')} of view."
    none = "None found." if searched else "Not searched for."
    specimens = len(distinct_names(table["specimen"]))
    unknown = f"unknown for {_images(table['specimen'] == '')}"
    rows = [
        ("Specimens", f"{specimens}; {unknown}." if "" in set(table["specimen"]) else specimens),
        ("Sizes in pixels", f"{tally(sizes)}, without data bars."),
        ("Colour", tally(table["colour"].map({True: "colour", False: "grey"})) + "."),
        ("Micrometres a pixel", _scales(table["pixel_size"])),
        ("Data bars", f"Cut from {_images(bars)}." if bars.any() else "None found."),
        ("Lettering and blank areas", marks),
        ("Exact copies", f"{_images(copies)}." if copies.any() else "None."),
        ("Overlapping views", overlaps if views.any() else none),
    ]
    if "label" in table:
        rows.insert(0, ("Labels", describe_labels(table["label"]) + "."))
    return [(name, str(text)) for name, text in rows if specimens or name != "Specimens"]


def shared_fields(table: pd.DataFrame) -> pd.Series:
    """Mark the micrographs, copies aside, whose field of view another one shows too."""
    originals = table["field"].where(table["copy_of"] == "")
    return originals.notna() & originals.duplicated(keep=False)


def tally(values: pd.Series) -> str:
    """List the commonest values with their counts."""
    return some_of(f"{value} ({count})" for value, count in values.value_counts().items())


def describe_labels(labels: pd.Series) -> str:
    """Count the classes, or give the numbers' range."""
    if labels.isna().all() or not pd.api.types.is_float_dtype(labels):
        return tally(labels.astype(object).fillna("no label"))
    return value_range(labels)


def _scales(sizes: pd.Series) -> str:
    known = sizes.dropna()
    # Few magnifications are listed one by one, and many in bands.
    few = known.nunique() <= _SCALE_BANDS
    bands = known.groupby(known if few else pd.cut(np.log(known), _SCALE_BANDS), observed=True)
    parts = [f"{value_range(own)} ({len(own)})" for _, own in bands]
    parts += [f"unknown ({sizes.isna().sum()})"] * bool(sizes.isna().any())
    return ", ".join(parts) + "."


def _images(marked: pd.Series) -> str:
    return counted(int(marked.sum()), "image")
