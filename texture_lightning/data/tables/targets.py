"""Reading a table's target column as classes or as numbers."""

import re
from dataclasses import dataclass
from typing import get_args

import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.names import merge_spellings, narrow, natural_key, some_of, tidy
from texture_lightning.data.tables.options import TargetType
from texture_lightning.data.tables.read import Sheet, header_key, header_words
from texture_lightning.errors import InputError

TARGET_NAMES = ("label", "class", "target")

# What is measured is a number. What is set, such as 3 h or 970 °C, often names a class.
_MEASURED = (
    r"(?:hv|hk|hbw?|hr[abc]|vhn|bhn)(?: ?\d[\d.,/]*)?|(?:wt|vol|at|area)?\.? ?%|pct"
    r"|[mg]pa|ksi|n/mm[2²]|[nmu\u00b5]m[2²]?|microns?|j"
)
_SET = r"h|hrs?|hours?|min|minutes?|s|sec|days?|[°º] ?[cf]|k"
_KNOWN_UNIT = re.compile(f"{_MEASURED}|{_SET}", re.IGNORECASE)
# Without a space, only a known unit counts: 316L is a name.
_UNIT_AFTER = re.compile(
    rf"(?P<number>[^a-z]*?\d(?:e[+-]?\d+)?)(?P<unit> ?(?:{_KNOWN_UNIT.pattern})| [^\d\s]\S*)",
    re.IGNORECASE,
)
_UNIT_BEFORE = re.compile(r"(?P<unit>HV|HBW?|HR[ABC]) ?(?P<number>\d[\d.,]*)", re.IGNORECASE)
_BRACKETED = re.compile(r"(.*\S)\s*[(\[]([^()\[\]]+)[)\]]")
_DESIGNATION = r"(?=.*\d)(?=.*[A-Za-z])\w[\w -]*"
_ZERO_PADDED = re.compile(r"0\d+")
_NOT_MEASURED = ("na", "nd", "n.d.", "none", "tbd", "missing", "unknown", "not measured")
_DASHES = ("-", "--", "\u2013", "\u2014")
_CLASS_WORDS = frozenset(
    {"label", "class", "grade", "alloy", "steel", "material", "type", "category", "group"}
    | {"code", "id", "aisi", "sae", "designation", "werkstoff", "klasse", "phase", "cluster"}
)
_QUANTITY_WORDS = frozenset(
    {"hardness", "microhardness", "härte", "size", "diameter", "spacing", "thickness", "depth"}
    | {"length", "strength", "stress", "yield", "uts", "modulus", "elongation", "toughness"}
    | {"energy", "time", "duration", "temperature", "temp", "fraction", "content", "porosity"}
    | {"percent", "density", "roughness", "rate", "count", "cycles", "life", "grainsize"}
)
_FEW_CLASSES = 10
_MAX_NUMBERED_CLASSES = 20
_RARE_SHARE = 0.2


@dataclass(frozen=True)
class Target:
    """Class names or floats for the rows that have a target, with its name and any unit."""

    values: pd.Series
    name: str
    unit: str = ""


def read_target(
    sheet: Sheet, column: str, target_type: TargetType, na_values: list[str] | None
) -> Target:
    """Read a column as classes or numbers, leaving out the rows without a value.

    Raises:
        InputError: If there is text where a number belongs, or `auto` can't tell.
    """
    if target_type not in get_args(TargetType):
        raise InputError(f"--data.target_type is {target_type!r}. Use auto, class or number.")
    blank = sheet.blank(column, na_values)
    unmeasured = sheet.blank(column, na_values, also=_NOT_MEASURED + _DASHES)
    texts = sheet.cells[column][~unmeasured]
    if target_type != "class" and len(texts):
        bare, units = _split_units(texts)
        numbers = sheet.numbers(bare)
        units = units[numbers.notna() & (units != "")]
        if target_type == "number" or _holds_numbers(sheet, texts, numbers, units):
            _refuse_strays(sheet, texts, numbers, units)
            sheet.without(unmeasured, f"no {column!r}")
            name, unit = _name_and_unit(column)
            return Target(numbers, name, units.mode()[0] if len(units) else unit)
        if numbers.notna().all():
            log.info(f"Reading {column!r} as classes. For numbers, set --data.target_type number.")
    texts = sheet.without(blank, f"no {column!r}").cells[column]
    return Target(pd.Series(merge_spellings(texts, "classes"), texts.index), column)


def holds_codes(texts: pd.Series) -> bool:
    """Tell whether a column has cells like 007, which name something rather than count it."""
    return any(_ZERO_PADDED.fullmatch(text) for text in texts)


def _split_units(texts: pd.Series) -> tuple[pd.Series, pd.Series]:
    def split(text: str) -> tuple[str, str]:
        text = narrow(tidy(text))
        match = _UNIT_AFTER.fullmatch(text) or _UNIT_BEFORE.fullmatch(text)
        return (match["number"], match["unit"].strip()) if match else (text, "")

    parts = pd.DataFrame([split(text) for text in texts], texts.index)
    return parts[0].rename(texts.name), parts[1]


def _name_and_unit(header: str) -> tuple[str, str]:
    """Take `Hardness (HV)` or `hardness_HV` apart. A bare `HV` is both name and unit."""
    if match := _BRACKETED.fullmatch(header):
        return match[1], match[2].strip()
    if match := re.fullmatch(rf"(?i)(.+?)(?: in |[ _,/]+)({_KNOWN_UNIT.pattern})", header):
        return match[1], match[2]
    return header, header if len(header) > 1 and _KNOWN_UNIT.fullmatch(header) else ""


def _refuse_strays(sheet: Sheet, texts: pd.Series, numbers: pd.Series, units: pd.Series) -> None:
    otherwise = "or set --data.target_type class if the values are classes."
    if (strays := numbers.isna()).any():
        cause = f"text where {texts.name!r} needs a number"
        raise sheet.row_error(cause, texts[strays], f"Correct or empty the cell, {otherwise}")
    if len(firsts := units.map(header_key).drop_duplicates()) > 1:
        cause = f"several units in {texts.name!r}"
        raise sheet.row_error(cause, texts[firsts.index], f"Convert them to one, {otherwise}")


def _holds_numbers(sheet: Sheet, texts: pd.Series, numbers: pd.Series, units: pd.Series) -> bool:
    """Decide by the cells and the header, or ask."""
    header = str(texts.name)
    words = set(header_words(header))
    named_class = bool(words & _CLASS_WORDS)
    named_quantity = bool(
        words & _QUANTITY_WORDS or _KNOWN_UNIT.fullmatch(_name_and_unit(header)[1])
    )
    values = sorted(set(numbers.dropna()))
    few, text_share = texts.nunique() <= _FEW_CLASSES, numbers.isna().mean()

    if text_share >= 0.5 or (holds_codes(texts) and not named_quantity):
        return False
    if text_share > 0:  # 1018, 4140 and 316L are classes, but a rare word among numbers is a slip
        names = named_class or texts[numbers.isna()].str.fullmatch(_DESIGNATION).all()
        return not (few and names and text_share > _RARE_SHARE) or named_quantity
    if len(units):
        measured = units.str.fullmatch(_MEASURED, case=False).all()
        if not (few and measured and named_class):
            return measured or not few
    elif not all(value.is_integer() for value in values):
        # 1.4301 and 1.4404 are steels.
        if not (few and named_class and not named_quantity and "label" not in words):
            return True
    elif named_quantity != named_class:
        if named_quantity or len(values) <= _FEW_CLASSES:
            return named_quantity
        if header_key(header) in ("label", "class") and (
            _counts_up(values) or len(values) <= _MAX_NUMBERED_CLASSES
        ):
            return False
    elif _counts_up(values):
        if len(values) <= 2 or (few and header_key(header) == "target"):
            return False
    elif not few:
        return True
    distinct = sorted(set(texts), key=natural_key)
    raise sheet.error(
        f"values in {header!r} that may be classes or amounts: {some_of(distinct)}",
        "Set --data.target_type class if they are names, such as steel grades, or "
        "--data.target_type number if a value between two of them makes sense.",
    )


def _counts_up(values: list[float]) -> bool:
    return values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
