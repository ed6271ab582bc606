"""Writing CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from texture_lightning.files import atomic_path

# Some spreadsheets skip leading blanks, and East Asian ones accept the full-width signs.
_FORMULA = re.compile(r"[\t\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` atomically as UTF-8, with an apostrophe before text that would be a formula.

    Excel needs a byte-order mark to read UTF-8. Plain ASCII does without, for other programs' sake.
    """
    safe = frame.copy(deep=False)
    header = [_as_text(name) for name in frame.columns]
    is_ascii = all(map(str.isascii, header))
    for place, (_, column) in enumerate(frame.items()):
        if pd.api.types.is_numeric_dtype(column):
            continue
        # Long tables repeat a few names, so each distinct value is examined once.
        texts = {value: _as_text(value) for value in column.dropna().unique()}
        is_ascii &= all(map(str.isascii, texts.values()))
        changes = {value: text for value, text in texts.items() if text != str(value)}
        if changes:
            cells = column.astype(object)
            safe.isetitem(place, cells.map(changes).where(cells.isin(list(changes)), cells))
    encoding = "utf-8" if is_ascii else "utf-8-sig"
    with atomic_path(Path(path)) as scratch:
        # A file name need not be valid Unicode, and is no reason to lose a table.
        safe.to_csv(
            scratch, header=header, index=False, encoding=encoding, errors="backslashreplace"
        )


def _as_text(value: object) -> str:
    # Older csv writers don't quote a lone carriage return, which would start a new row.
    text = re.sub(r"\r\n?", "\n", str(value))
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
