"""The training, validation and test sets of one run."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from texture_lightning.data.names import counted, some_of
from texture_lightning.data.splitting.folds import hold_out
from texture_lightning.data.splitting.groups import (
    UNKNOWN,
    Level,
    by_class,
    can_hold_out_specimens,
    groups_at,
    groups_per_class,
    has_classes,
    has_masks,
    is_numeric,
    usable_at,
)
from texture_lightning.errors import InputError

Part = Literal["train", "val", "test"]
SplitBy = Literal["auto", "specimen", "micrograph", "tile"]

NO_SPECIMENS = (
    "No specimens were given, so the score doesn't show performance on a new specimen; to supply "
    "them, use class/specimen/image folders or a table with a specimen column."
)
TOO_FEW_SPECIMENS = (
    "There are too few specimens to hold any out, so class and specimen can't be told apart and "
    "the score doesn't show performance on a new specimen; image two or more specimens a class."
)
_SHARED_SPECIMENS = "Specimens are on both sides, so a new specimen may score lower."


@dataclass
class Split:
    """Each tile's part ("" if left out), what was held out, and what a reader should know."""

    parts: np.ndarray
    test_level: Level
    val_level: Level
    notes: list[str] = field(default_factory=list)

    def ids(self, part: Part) -> np.ndarray:
        """Return the ids of a part's tiles."""
        return np.flatnonzero(self.parts == part)

    def level(self, part: Part) -> Level:
        """Return what a part shares none of with the training set."""
        return self.val_level if part == "val" else self.test_level


def choose_level(tiles: pd.DataFrame, split_by: SplitBy) -> tuple[Level, list[str]]:
    """Resolve `split_by`, with notes on what a score at that level can't show."""
    known = tiles["specimen"] != ""
    possible = known.any() and can_hold_out_specimens(tiles)
    if split_by == "tile":
        siblings = "Tiles of one micrograph are on both sides, so the score is optimistic."
        return "tile", [siblings] if tiles["field"].duplicated().any() else []
    if split_by == "specimen" and not possible:
        cause = TOO_FEW_SPECIMENS if known.any() else NO_SPECIMENS
        raise InputError(f"--data.split_by specimen can't be met. {cause}")
    if not possible:
        return "micrograph", [TOO_FEW_SPECIMENS if known.any() else NO_SPECIMENS]
    if split_by == "micrograph":
        return "micrograph", [_SHARED_SPECIMENS]
    notes = []
    if not known.all():
        count = tiles["micrograph"][~known].nunique()
        notes.append(f"Left out for unknown specimens: {counted(count, 'micrograph')}.")
    if not is_numeric(tiles):
        classes = by_class(tiles)["target"].unique()
        specimens = groups_per_class(tiles, "specimen").reindex(classes)
        if specimens.isna().any():
            raise InputError(
                f"No micrograph of class {specimens.index[specimens.isna()][0]!r} has a specimen. "
                "Give its specimens, or use --data.split_by micrograph."
            )
        notes += [
            f"Class {name!r} has one specimen, so it isn't testable on a new specimen."
            for name in specimens.index[specimens < 2]
        ]
    return "specimen", notes


def require_groups(tiles: pd.DataFrame, level: Level, needed: int) -> None:
    """Refuse data with a class too small to split."""
    # A constituent that only one mask shows stays in training, and stops nothing.
    if not has_classes(tiles) or has_masks(tiles):
        name, found = "The data", groups_at(tiles, level).max() + 1
    else:
        counts = groups_per_class(tiles, level)
        name, found = f"Class {counts.idxmin()!r}", counts.min()
    if found < needed:
        raise InputError(
            f"{name} is too small to split: it has {counted(found, f'independent {level}')} and "
            f"needs {needed}. Copies and overlapping views count once (see --data.find_overlaps). "
            f"Add micrographs{' with masks' if has_masks(tiles) else ', or remove the class'}."
        )


def make_split(
    tiles: pd.DataFrame,
    split_by: SplitBy,
    seed: int,
    val_share: float,
    test_share: float,
    given: np.ndarray | None = None,
) -> Split:
    """Split a tile table, keeping any parts that are `given` for its tiles."""
    rng = np.random.default_rng(seed)
    parts = np.full(len(tiles), "train", object) if given is None else given.astype(object)
    notes = _drop_shared_fields(tiles, parts)
    if (parts == "test").any():
        level = _level_between(tiles, parts, "test")
        if split_by not in ("auto", level):
            raise InputError(
                f"The ready-made folders hold out {level}s, not {split_by}s. "
                "Drop --data.split_by, or merge the folders."
            )
        if level != "specimen":
            notes.append(_SHARED_SPECIMENS if (tiles["specimen"] != "").any() else NO_SPECIMENS)
    else:
        pool = tiles[parts == "train"]
        level, level_notes = choose_level(pool, split_by)
        notes += level_notes
        if level != "specimen":
            require_groups(pool, level, 2 if (parts == "val").any() else 3)
        parts[pool.index] = ""
        pool = usable_at(pool, level)
        parts[pool.index] = np.where(hold_out(pool, level, test_share, rng), "test", "train")
        if level == "specimen":
            notes += _drop_test_specimens_from_validation(tiles, parts)
    if (parts == "val").any():
        return Split(parts, level, _level_between(tiles, parts, "val"), notes)
    val_level = mark_validation(tiles, parts, level, val_share / (1 - test_share), rng)
    return Split(parts, level, val_level, notes)


def mark_validation(
    tiles: pd.DataFrame, parts: np.ndarray, level: Level, share: float, rng: np.random.Generator
) -> Level:
    """Move a share of the training tiles to "val" in `parts`, and return the level it took."""
    pool = tiles[parts == "train"]
    held = hold_out(pool, level, share, rng) if _can_validate_at(pool, level) else None
    if held is None or not held.any():
        level = "micrograph" if level == "specimen" else level
        held = hold_out(pool, level, share, rng)
    if not held.any():
        raise InputError(
            "The classes are too small to split: no micrograph can be spared for validation. "
            "Add micrographs of other fields of view."
        )
    parts[pool.index[held]] = "val"
    return level


def _can_validate_at(pool: pd.DataFrame, level: Level) -> bool:
    if level != "specimen":
        return True
    if not has_classes(pool):
        return groups_at(pool, level).max() + 1 >= 8
    # Each class must keep two training specimens, or inner folds would have none to spare.
    counts = groups_per_class(pool, level)
    return (counts >= 3).sum() >= max(2, 0.75 * len(counts))


def _drop_shared_fields(tiles: pd.DataFrame, parts: np.ndarray) -> list[str]:
    """Keep a field that ready-made folders share only in the most held-out of them."""
    dropped = np.zeros(len(tiles), bool)
    for part, others in (("test", ("train", "val")), ("val", ("train",))):
        shared = tiles["field"].isin(tiles["field"][parts == part]).to_numpy()
        dropped |= shared & np.isin(parts, others)
    parts[dropped] = ""
    paths = tiles["path"][dropped].unique()
    if not is_numeric(tiles) and (
        lost := set(by_class(tiles)["target"]) - set(by_class(tiles[parts == "train"])["target"])
    ):
        raise InputError(
            f"Class {min(lost)!r} has no training micrograph, once copies and views of held-out "
            "ones are left out. Add some to the train folder."
        )
    return [f"Left out as views of held-out micrographs: {some_of(paths)}."] if len(paths) else []


def _drop_test_specimens_from_validation(tiles: pd.DataFrame, parts: np.ndarray) -> list[str]:
    """Validation picks the best epoch, so a ready-made one mustn't show the test's specimens."""
    groups = groups_at(tiles, "specimen")
    shared = (parts == "val") & np.isin(groups, [UNKNOWN, *groups[parts == "test"]])
    parts[shared] = ""
    paths = tiles["path"][shared].unique()
    note = f"Left out of validation, as they may be of test specimens: {some_of(paths)}."
    return [note] if len(paths) else []


def _level_between(tiles: pd.DataFrame, parts: np.ndarray, part: Part) -> Level:
    seen = set(tiles["specimen"][(parts != part) & np.isin(parts, ("train", "val"))])
    held = set(tiles["specimen"][parts == part])
    return "micrograph" if "" in seen | held or seen & held else "specimen"
