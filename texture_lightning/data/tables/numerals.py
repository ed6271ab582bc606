"""Reading numbers and lengths as people type them."""

import math
import re

import pandas as pd

from texture_lightning.data.names import narrow

# Keyed by casefolded unit, which turns the micro sign into a Greek mu.
MICROMETRES = {"nm": 1e-3, "um": 1.0, "\u03bcm": 1.0, "micron": 1.0, "microns": 1.0, "mm": 1e3}

_OTHER_MARK = {".": ",", ",": "."}
_NUMERALS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)"
        rf"(\d*|[1-9]\d{{0,2}}([{other}\s'\u2019]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}


class AmbiguousNumberError(ValueError):
    """Cells such as 1,234 may be about one or about a thousand, and nothing tells which."""

    def __init__(self, rows: list[int]) -> None:
        super().__init__(rows)
        self.rows = rows


def parse_numbers(texts: pd.Series, usual_mark: str) -> pd.Series:
    """Read a column with decimal points or commas, giving NaN where a cell is no number.

    A cell like 1,234 follows the cells that can be read only one way. Without any, its mark is
    decimal if it is `usual_mark`. The usual mark is never taken to set off thousands.

    Raises:
        AmbiguousNumberError: If that leaves cells undecided.
    """
    point, comma = (
        pd.Series([_parse(text, mark) for text in texts], texts.index, float) for mark in ".,"
    )
    ambiguous = point.notna() & comma.notna() & (point != comma)
    proven = {".": (point.notna() & comma.isna()).any(), ",": (comma.notna() & point.isna()).any()}
    mark = usual_mark if proven["."] == proven[","] else "." if proven["."] else ","
    undecided = ambiguous & ~texts.map(narrow).str.contains(mark, regex=False)
    thousands_proven = mark == usual_mark and proven["."] != proven[","]
    if undecided.any() and not thousands_proven:
        raise AmbiguousNumberError(texts.index[undecided].tolist())
    return point.fillna(comma) if mark == "." else comma.fillna(point)


def _parse(text: str, mark: str) -> float:
    text = narrow(text).replace("\u2212", "-")
    if not _NUMERALS[mark].fullmatch(text):
        return math.nan
    value = float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(mark, "."))
    return value if math.isfinite(value) else math.nan
