"""Which names stand for a piece of material, whether they come from folders or from a table."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, get_args

import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.names import counted, distinct_names, narrow, natural_key, some_of, tidy
from texture_lightning.errors import InputError

SpecimenNames = Literal["auto", "shared", "per_class"]

_NUMBER = r"\d+(?:[.,]\d+)?"
_CONDITIONS = (
    rf"(?:mag(?:nification)?[ _-]?)?{_NUMBER} ?k? ?[x\u00d7]",
    # X52 and X70 are steels.
    rf"(?:mag[ _-]?)?[x\u00d7] ?(?:{_NUMBER}k|[1245]0|\d[\d,]+0)",
    rf"mag(?:nification)?[ _-]?{_NUMBER}k?|(?:low|medium|high)[ _-]?mag(?:nification)?",
    rf"{_NUMBER} ?(?:kv|kev|nm|[u\u00b5]m)",
    r"se[12i]?|bse[di]?|bsd|bei|bec|etd|tld|cbs|esb|asb|in-?lens|compo|topo|haadf|ebsd|ed[sx]",
    r"sem|tem|l?om|optical|bf|df|dic|(?:bright|dark)[ _-]?field|polari[sz]ed",
    r"(?:un)?etched|nital|picral|overview|details?",
    r"(?:field|fov|area|roi|site|spot|pos|position|region|view)[ _-]?\d+",
    r"images?|imgs?|micrographs?|pictures?|raw|originals?|cropped|tiff?s?|pngs?|jpe?gs?",
)
_CONDITION = re.compile(rf"(?<![^\W_])(?:{'|'.join(_CONDITIONS)})(?![^\W_])", re.IGNORECASE)
_FIRST_OF_A_SERIES = re.compile(r"(?:\D*0*[01]|(?:.*[\W_])?[ai])", re.IGNORECASE)


def without_conditions(name: str) -> str:
    """Drop the words that say how a picture was taken: `S1_500x` gives `S1`, and `BSE` nothing."""
    return re.sub(r"([ _-])[ _-]+", r"\1", _CONDITION.sub("", narrow(tidy(name)))).strip(" _-,()")


def distinguish_specimens(
    specimens: Sequence[str],
    targets: Sequence[str],
    rule: SpecimenNames,
    source: str,
    if_no_specimens: str,
) -> list[str]:
    """Return one name for each piece of material, where a name may recur in several classes.

    Args:
        specimens: Each micrograph's specimen as the user named it; empty where unknown.
        targets: Each micrograph's class or value.
        rule: `shared` keeps the names, and `per_class` puts the class before each. `auto` is
            `shared`, unless the names seem to start anew in each class.
        source: The folder or table, for messages.
        if_no_specimens: The option that says that these names are no specimens at all.

    Raises:
        InputError: If `auto` can't tell.
    """
    if rule not in get_args(SpecimenNames):
        raise InputError(f"--data.specimen_names is {rule!r}. Use auto, shared or per_class.")
    pairs = list(zip(targets, specimens, strict=True))
    if rule == "per_class":
        return [f"{target}/{name}" if target and name else name for target, name in pairs]
    known = {(target, name) for target, name in pairs if name}
    if rule == "auto" and _start_anew(known):
        names = sorted({name for _, name in known}, key=natural_key)
        raise InputError(
            f"In {source}, the specimen names {some_of(names)} recur from class to class, so there "
            f"may be {len(known)} specimens or {len(names)}. Set --data.specimen_names per_class "
            "if each class has its own pieces of material, or --data.specimen_names shared if one "
            f"piece shows several classes. If these are no specimens, set {if_no_specimens}."
        )
    return list(specimens)


def record_source(manifest: pd.DataFrame, in_words: str, **source: str | None) -> None:
    """Say where a manifest's specimens came from, and keep it in `attrs["specimen_source"]`."""
    keys = ("column", "group_by", "join_by", "layout", "specimen_names")
    manifest.attrs["specimen_source"] = dict.fromkeys(keys) | source
    names = distinct_names(manifest["specimen"])
    if names:
        log.info(f"{counted(len(names), 'specimen')}, from {in_words}: {some_of(names)}.")
    else:
        log.info(f"No specimens are named by {in_words}.")


def _start_anew(pairs: set[tuple[str, str]]) -> bool:
    """Tell whether all classes have the same names, or most of them count up from one start."""
    by_class = defaultdict(set)
    for target, name in pairs:
        by_class[target].add(name)
    series = [names for names in by_class.values() if len(names) > 1]
    if len(series) < 2:
        return False
    if all(names == series[0] for names in by_class.values()):
        return True
    uses = Counter(name for _, name in pairs)
    recurring = sum(count for count in uses.values() if count > 1)
    firsts = [min(names, key=natural_key) for names in series]
    restarts = sum(uses[name] > 1 and bool(_FIRST_OF_A_SERIES.fullmatch(name)) for name in firsts)
    return restarts > len(series) / 2 and recurring >= len(pairs) / 2
