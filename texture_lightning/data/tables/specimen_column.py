"""Finding a table's column of specimens."""

import re

import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.names import merge_spellings, normalize_name, some_of
from texture_lightning.data.tables.read import Sheet, header_key, header_words

_SPECIMEN_HEADER = re.compile(
    r"(id|no|nr|nameof)?"
    r"(specimen|sample|coupon|(test|work)?piece|proben?|[eé]chantillon|[eé]prouvette|muestra"
    r"|probeta|amostra|campione|provino|образец|试样|样品|試料)s?"
    r"(id|identifier|no|nr|n°|num|number|nummer|name|label|key|code|ref|tag|bezeichnung|编号)?"
)
_GROUP_WORDS = frozenset(
    {"specimen", "sample", "heat", "batch", "lot", "melt", "cast", "charge", "mount", "stub"}
    | {"part", "bar", "block", "plate", "coil", "billet", "ingot", "weld", "wafer", "build"}
)
# With fewer rows than this, names that all differ are no sign of anything.
_MIN_ROWS = 4
# A number typed twice makes no specimens of the others.
_DISTINCT_SHARE = 0.9


def names_specimens(header: str) -> bool:
    """Tell whether a header, such as `Sample label` or `specimen_no`, announces specimens."""
    return bool(_SPECIMEN_HEADER.fullmatch(header_key(header)))


def read_specimens(sheet: Sheet, column: str, na_values: list[str] | None) -> pd.Series:
    """Return a column's names, with an empty one where the specimen is unknown."""
    texts = sheet.cells[column].mask(_unknown(sheet, column, na_values), "")
    return pd.Series(merge_spellings(texts, "specimens"), texts.index)


def find_specimen_column(sheet: Sheet, taken: set[str | None], files: str | None) -> str | None:
    """Return the column whose header announces specimens, if there is one.

    Args:
        sheet: The table, before any filter.
        taken: Columns that have another use.
        files: The column of files. If it is given, a column with a new name for nearly every
            file is passed over, since it may only number the rows.

    Raises:
        InputError: If several such columns group the rows differently.
    """
    groupings = {}
    for column in sheet.cells:
        if column in taken or not names_specimens(column):
            continue
        rows = sheet.cells[~_unknown(sheet, column, None)]
        names = (rows.drop_duplicates(files) if files else rows)[column].map(normalize_name)
        if files and len(names) >= _MIN_ROWS and names.nunique() > _DISTINCT_SHARE * len(names):
            log.warning(
                f"The column {column!r} of {sheet.path} differs for nearly every file "
                f"({some_of(rows[column])}), so it may only number the rows, and isn't taken for "
                "the specimen. If each file does show a piece of its own, set "
                f"--data.specimen_column {column!r}."
            )
        elif len(names):
            groupings[column] = (tuple(names.index), tuple(pd.factorize(names)[0]))
    plain = [column for column in groupings if header_key(column) in ("specimen", "specimenid")]
    columns = plain or list(groupings)
    if len({groupings[column] for column in columns}) > 1:
        raise sheet.error(
            f"several columns that may name the specimen: {some_of(map(repr, columns))}",
            "Choose the one for a piece of material with --data.specimen_column.",
        )
    return columns[0] if columns else None


def suggest_specimen_column(sheet: Sheet, taken: set[str | None]) -> None:
    """Point out columns, such as `Heat no.`, that may tell which micrographs belong together."""
    likely = [
        column
        for column, texts in sheet.cells.items()
        if column not in taken
        and _GROUP_WORDS.intersection(header_words(str(column)))
        and 1 < texts.nunique() < len(texts)
    ]
    if likely:
        log.warning(
            f"{sheet.path} has no column of specimens. If {' or '.join(map(repr, likely))} tells "
            "the pieces of material apart, name it with --data.specimen_column: the score may be "
            "too high without."
        )


def _unknown(sheet: Sheet, column: str, na_values: list[str] | None) -> pd.Series:
    return sheet.blank(column, na_values, also=("unknown", "-", "\u2013", "\u2014"))
