"""Keeping the rows of a table that meet conditions such as `detector=SE`."""

import operator
import re
from dataclasses import replace
from fnmatch import fnmatchcase

import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.names import natural_key, normalize_name, some_of
from texture_lightning.data.tables.read import Sheet
from texture_lightning.data.tables.scale import magnifications
from texture_lightning.errors import InputError

_CONDITION = re.compile(r"([^<>=!]+)(<=|>=|!=|==?|<|>)([^<>=]*)")
_AND = re.compile(r"\s+and\s+(?=(?:(?!\sand\s)[^<>=])+[<>=])", re.IGNORECASE)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def filter_rows(sheet: Sheet, where: str) -> Sheet:
    """Return the rows that meet every condition of `where`, which are joined by `and`.

    Raises:
        InputError: If a condition can't be read, or no row meets them all.
    """
    met = [_meets(sheet, condition) for condition in _AND.split(where)]
    kept = pd.concat(met, axis=1).all(axis=1)
    if not kept.any():
        raise sheet.error(f"no row with {where}", "Loosen --data.where.")
    # Naming what was left out shows up a slip such as "SE." among "SE".
    others = (
        f"{own.name} {text!r}" for own in met for text in sheet.cells[own.name][~own].unique()
    )
    left_out = "" if kept.all() else f" Left out: {some_of(others)}."
    log.info(f"Kept {kept.sum()} of {len(kept)} rows of {sheet.path}, with {where}.{left_out}")
    return sheet.only(kept.index[kept])


def _meets(sheet: Sheet, condition: str) -> pd.Series:
    match = _CONDITION.fullmatch(condition)
    if not match:
        raise InputError(
            f"Can't read {condition!r} in --data.where. Write a column, one of = != < <= > >=, and "
            'a value, as in "detector=SE,InLens and magnification>=1000".'
        )
    name, sign, wanted = (part.strip(" '\"") for part in match.groups())
    texts = sheet.cells[sheet.require([name], "Correct --data.where.")]
    if sign in _ORDERS:
        limit, numbers = _number(sheet, wanted), magnifications(sheet, texts)
        if pd.isna(limit):
            raise InputError(f"--data.where needs a number after {sign}, not {wanted!r}.")
        if (strays := numbers.isna() & ~sheet.blank(str(texts.name))).any():
            cause = f"text where {condition} needs a number"
            raise sheet.row_error(cause, texts[strays], "Correct the row, or --data.where.")
        return _ORDERS[sign](numbers, limit).rename(texts.name)
    # A comma sets off alternatives, unless it is part of a value, as in 0,5.
    values = [wanted] if _equals(sheet, texts, wanted).any() else wanted.split(",")
    found = {value: _equals(sheet, texts, value.strip(" '\"")) for value in values}
    for value in (value for value, equal in found.items() if not equal.any()):
        present = some_of(map(repr, sorted(set(texts), key=natural_key)))
        cause = f"no {value!r} in {texts.name!r}, only {present}"
        if sign != "!=" and len(values) == 1:
            raise sheet.error(cause, "Correct --data.where.")
        log.warning(f"{sheet.path} has {cause}. Check --data.where.")
    equal = pd.concat(found, axis=1).any(axis=1).rename(texts.name)
    return ~equal if sign == "!=" else equal


def _equals(sheet: Sheet, texts: pd.Series, value: str) -> pd.Series:
    pattern = normalize_name(value).replace("[", "[[]")
    equal = texts.map(lambda text: fnmatchcase(normalize_name(text), pattern))
    if "," not in value and pd.notna(number := _number(sheet, value)):
        equal |= magnifications(sheet, texts) == number
    return equal


def _number(sheet: Sheet, text: str) -> float:
    """Read a number of the command line, whose decimal mark doesn't depend on the table's."""
    typed = pd.Series([text], name="--data.where")
    return magnifications(replace(sheet, decimal_mark=".", row_numbers={}), typed).iloc[0]
