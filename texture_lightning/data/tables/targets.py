"""Reading a table's target column as classes or as numbers."""

import re
from typing import Literal

import pandas as pd

from texture_lightning.data.names import merge_spellings
from texture_lightning.data.tables.read import Sheet, header_key
from texture_lightning.errors import InputError

TargetType = Literal["auto", "class", "number"]

CLASS_COLUMNS = ("label", "class")
_UNIT = r"\d(\s*%|\s+[^\d\s]\S*)$"
_ZERO_PADDED = re.compile(r"0\d+")
# Steel grades 1018, 4140 and 316L are classes: few values, and the text among them is not rare.
_FEW_CLASSES = 10
_RARE_SHARE = 0.2


def read_target(sheet: Sheet, column: str, target_type: TargetType) -> pd.Series:
    """Return a column as class names or as floats.

    Raises:
        InputError: If a cell is empty, or is text where a number belongs.
    """
    if target_type not in ("auto", "class", "number"):
        raise InputError(f"--data.target_type is {target_type!r}. Use auto, class or number.")
    texts = sheet.filled(column)
    if target_type != "class":
        numbers = sheet.numbers(_without_unit(texts, always=target_type == "number"))
        if target_type == "number" or _holds_measurements(texts, numbers):
            if (strays := numbers.isna()).any():
                raise sheet.error(
                    f"text where {column!r} needs a number",
                    texts[strays],
                    "Correct or remove the row, or set --data.target_type class if the values "
                    "are classes.",
                )
            return numbers
    return pd.Series(merge_spellings(texts, "classes"), texts.index)


def holds_codes(texts: pd.Series) -> bool:
    """Tell whether a column has cells like 007, which name something rather than count it."""
    return any(_ZERO_PADDED.fullmatch(text) for text in texts)


def _without_unit(texts: pd.Series, always: bool) -> pd.Series:
    """Drop the commonest unit, as in 412 HV. A few values such as 3 h and 8 h stay classes."""
    units = texts.str.extract(_UNIT)[0].mode()
    if units.empty or not (always or texts.nunique() > _FEW_CLASSES):
        return texts
    return texts.str.removesuffix(units[0])


def _holds_measurements(texts: pd.Series, numbers: pd.Series) -> bool:
    values = sorted(set(numbers.dropna()))
    text_share = numbers.isna().mean()
    if text_share >= 0.5 or holds_codes(texts):
        return False
    if text_share > 0:
        return text_share <= _RARE_SHARE or len(values) > _FEW_CLASSES
    if not all(value.is_integer() for value in values):
        return True
    counts_up = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    return not (counts_up or header_key(str(texts.name)) in CLASS_COLUMNS)
