"""Ordering, matching and listing the names that people give to files, classes and specimens."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

import pandas as pd

from texture_lightning.console import log

_LISTED = 8
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Return a sort key that ignores case and puts `s2` before `s10`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def distinct_names(names: Iterable[str]) -> list[str]:
    """Return each name once, in natural order. An empty one means unknown, and is left out."""
    return sorted(set(names) - {""}, key=natural_key)


def tidy(text: str) -> str:
    """Drop invisible characters and outer spaces, and write accents and inner spaces one way."""
    visible = re.sub("[\u00ad\u200b\u200e\u200f\u2060\ufeff]", "", text)
    return " ".join(unicodedata.normalize("NFC", visible).split())


def narrow(text: str) -> str:
    """Replace the full-width letters, digits and signs of East Asian keyboards."""
    return text.translate(_FULL_WIDTH)


def normalize_name(name: str) -> str:
    """Return what is left of a name without its letter case, letter width and spacing."""
    # A space between digits is kept: specimens "1 12" and "11 2" are not the same.
    return re.sub(r"(?<!\d) | (?!\d)", "", narrow(tidy(name)).casefold())


def merge_spellings(names: Iterable[str], kind: str) -> list[str]:
    """Give names that differ only in case or spacing their commonest spelling, and say so."""
    tidied = [tidy(name) for name in names]
    counts = Counter(tidied)
    spellings = defaultdict(list)
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        spellings[normalize_name(name)].append(name)
    chosen = {name: group[0] for group in spellings.values() for name in group}
    merged = [f"{name!r} as {kept!r}" for name, kept in chosen.items() if name != kept]
    if merged:
        log.warning(f"Some {kind} differ only in case or spacing. Reading {some_of(merged)}.")
    return [chosen[name] for name in tidied]


def counted(count: int, noun: str) -> str:
    """Return `1 specimen` or `2 specimens`."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def value_range(values: pd.Series | list[float], digits: int = 3) -> str:
    """Return `0.5 to 8` for the least and greatest value, or `8` if both read the same."""
    numbers = pd.Series(values)
    return " to ".join(dict.fromkeys(f"{end:.{digits}g}" for end in (numbers.min(), numbers.max())))


def some_of(items: Iterable[object]) -> str:
    """List the first few items for a message, and count the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - _LISTED} more" if len(texts) > _LISTED else ""
    return ", ".join(texts[:_LISTED]) + rest
