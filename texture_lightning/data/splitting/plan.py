"""The levels and folds that every method of a comparison shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from texture_lightning.data.splitting.folds import ALWAYS_TRAINING, assign_folds, hold_out
from texture_lightning.data.splitting.groups import LEVELS, Level, groups_at, usable_at
from texture_lightning.data.splitting.splits import Split, SplitBy, choose_level, require_groups
from texture_lightning.errors import InputError

Protocol = Literal["folds", "holdout", "halves", "out_of_bag", "leave_one_out"]

# So few specimens are left out one at a time: each fold can ill spare more.
_LEAVE_ONE_SPECIMEN_OUT = 12
_PAPER_REPEATS = {"holdout": 1, "halves": 100, "out_of_bag": 30, "leave_one_out": 1}
_TEST_SHARES = {"holdout": 0.2, "halves": 0.5}


class Fold(NamedTuple):
    """One split. Under out-of-bag and leave-one-out, its training tiles are also its test."""

    repeat: int
    number: int
    split: Split


@dataclass
class Plan:
    """Folds are a function of the tiles, the seed, the level and the repeat.

    Attributes:
        levels: Those that the data allows, strictest first.
        notes: What the strictest level can't show.
    """

    tiles: pd.DataFrame
    split_by: SplitBy
    n_folds: int
    repeats: int
    train_per_class: int | None
    seed: int
    tiles_overlap: bool = False
    _shared: dict[Level, list[Fold]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        strictest, self.notes = choose_level(self.tiles, self.split_by)
        if strictest != "specimen":
            require_groups(self.tiles, strictest, 2)
        self.levels: list[Level] = [strictest]
        for level in LEVELS[LEVELS.index(strictest) + 1 :] if self.split_by == "auto" else ():
            if level == "tile" and self.tiles_overlap:  # the same pixels would be on both sides
                continue
            # A level that groups tiles just as the one above it would only repeat its score.
            if (groups_at(self.tiles, level) != groups_at(self.tiles, self.levels[-1])).any():
                self.levels.append(level)

    def folds_at(
        self,
        levels: Sequence[Level] | None,
        protocol: Protocol = "folds",
        repeats: int | None = None,
    ) -> list[Fold]:
        """Return the folds of those `levels` that the data allows, or of all, strictest first."""
        allowed = [level for level in self.levels if levels is None or level in levels]
        if not allowed:
            raise InputError(
                f"Its levels must include one that is scored: {', '.join(self.levels)}."
            )
        return [fold for level in allowed for fold in self.folds(level, protocol, repeats)]

    def folds(self, level: Level, protocol: Protocol, repeats: int | None) -> list[Fold]:
        """Return the shared folds, except at the tile level under one of the papers' protocols."""
        if level != "tile" or protocol == "folds":
            if level not in self._shared:
                self._shared[level] = self._assign(level)
            return self._shared[level]
        folds = []
        for repeat in range(repeats or _PAPER_REPEATS[protocol]):
            held = np.zeros(len(self.tiles), bool)
            if protocol in _TEST_SHARES:
                held = hold_out(self.tiles, level, _TEST_SHARES[protocol], self._rng(repeat))
            folds.append(Fold(repeat, 0, self.split(level, self.tiles, held)))
        return folds

    def half(self, level: Level) -> Fold:
        """Return one fold that tests on about half the groups."""
        pool = usable_at(self.tiles, level)
        return Fold(0, 0, self.split(level, pool, hold_out(pool, level, 0.5, self._rng(0))))

    def everything(self) -> Split:
        """Return the split that trains on all tiles that the strictest level can use."""
        pool = usable_at(self.tiles, self.levels[0])
        return self.split(self.levels[0], pool, np.zeros(len(pool)))

    def split(self, level: Level, pool: pd.DataFrame, held: np.ndarray) -> Split:
        """Test on the `held` tiles of `pool`, and train on its others."""
        parts = np.full(len(self.tiles), "", object)
        parts[pool.index] = np.where(held, "test", "train")
        return Split(parts, level, level)

    def _assign(self, level: Level) -> list[Fold]:
        pool, folds = usable_at(self.tiles, level), []
        n_groups = groups_at(pool, level).max() + 1
        one_by_one = n_groups <= max(self.n_folds, _LEAVE_ONE_SPECIMEN_OUT * (level == "specimen"))
        for repeat in range(1 if one_by_one and not self.train_per_class else self.repeats):
            rng = self._rng(repeat)
            assigned = assign_folds(pool, level, n_groups if one_by_one else self.n_folds, rng)
            for number in np.unique(assigned[assigned != ALWAYS_TRAINING]):
                split = self.split(level, pool, assigned == number)
                if self.train_per_class:
                    self._thin(split, rng)
                folds.append(Fold(repeat, int(number), split))
        return folds

    def _thin(self, split: Split, rng: np.random.Generator) -> None:
        training = self.tiles.iloc[split.ids("train")]
        shuffled = training.drop_duplicates("micrograph").sample(frac=1, random_state=rng)
        kept = shuffled.groupby("target").head(self.train_per_class)["micrograph"]
        split.parts[training.index[~training["micrograph"].isin(kept)]] = ""

    def _rng(self, repeat: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, repeat])
