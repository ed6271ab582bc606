"""Checks of descriptor settings, with messages that say what is allowed."""

from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from texture_lightning.errors import InputError


def check_whole(name: str, value: Any, low: int, high: int) -> None:
    """Require a whole number from `low` to `high`."""
    if not _is_within(value, Integral, low, high):
        raise InputError(f"{name} is {value!r}. Use a whole number from {low} to {high}.")


def check_number(name: str, value: Any, low: float, high: float) -> None:
    """Require a number from `low` to `high`."""
    if not _is_within(value, Real, low, high):
        raise InputError(f"{name} is {value!r}. Use a number from {low:g} to {high:g}.")


def check_wholes(name: str, values: Any, low: int, high: int) -> None:
    """Require a list of distinct whole numbers from `low` to `high`."""
    allowed = f"whole numbers from {low} to {high}"
    _check_list(name, values, lambda value: _is_within(value, Integral, low, high), allowed)


def check_choices(name: str, values: Any, choices: Collection[Any]) -> None:
    """Require a list of distinct members of `choices`."""
    allowed = f"values out of {', '.join(map(str, choices))}"
    _check_list(name, values, lambda value: np.isscalar(value) and value in choices, allowed)


def _is_within(value: Any, kind: type[Any], low: float, high: float) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and low <= value <= high


def _check_list(name: str, values: Any, is_allowed: Callable[[Any], bool], allowed: str) -> None:
    is_list = isinstance(values, list | tuple | range | np.ndarray)
    if not (is_list and all(map(is_allowed, values)) and 0 < len(set(values)) == len(values)):
        raise InputError(f"{name} is {values!r}. Use a list of one or more distinct {allowed}.")
