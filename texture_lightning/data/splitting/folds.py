"""Seeded, stratified ways to assign whole groups to held-out sets."""

import numpy as np
import pandas as pd

from texture_lightning.data.splitting.groups import (
    Level,
    by_class,
    can_hold_out_specimens,
    groups_at,
    is_numeric,
)

ALWAYS_TRAINING = -1
_ATTEMPTS = 20
_INNER_FOLDS = 20
_ROWS_PER_INNER_FOLD = 400


def hold_out(
    tiles: pd.DataFrame, level: Level, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Mark about `share` of each class as held out.

    Every class stays in the rest, and every class that can spare a group is held out too.
    """
    groups = groups_at(tiles, level)
    counts = _counts(tiles, groups, rng)
    # Where groups hold several classes, an unlucky first choice can shut a class out.
    best = np.zeros(len(counts), bool)
    testable = counts[~_pinned(counts)].any(axis=0).sum()
    for _ in range(_ATTEMPTS):
        held = _draw(counts, share, rng)
        if counts[held].any(axis=0).sum() > counts[best].any(axis=0).sum():
            best = held
        if counts[best].any(axis=0).sum() == testable:
            break
    return best[groups]


def assign_folds(
    tiles: pd.DataFrame, level: Level, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Give each tile a fold, such that every training set holds every class.

    With no more groups than folds this leaves one group out at a time. A group that holds
    all there is of some class gets `ALWAYS_TRAINING`.
    """
    groups = groups_at(tiles, level)
    counts = _counts(tiles, groups, rng)
    totals = counts.sum(axis=0)
    free = np.flatnonzero(~_pinned(counts))
    folds = np.full(len(counts), ALWAYS_TRAINING)
    if len(free) <= n_folds:
        folds[free] = np.arange(len(free))
        return folds[groups]
    loads = np.zeros((n_folds, len(totals)))
    for group in rng.permutation(free):
        crowding = (loads / totals) @ (counts[group] / totals)
        for fold in np.lexsort((loads.sum(axis=1), crowding)):
            if (loads[fold] + counts[group] < totals).all():
                folds[group] = fold
                loads[fold] += counts[group]
                break
    return folds[groups]


def inner_folds(tiles: pd.DataFrame, level: Level) -> tuple[np.ndarray, Level]:
    """Return folds within training tiles, and the level they could be held out at."""
    if level == "specimen" and not can_hold_out_specimens(tiles):
        level = "micrograph"
    # Groups are numbered in manifest order, so assigning them in turn spreads each class out.
    n_folds = max(_INNER_FOLDS, tiles["micrograph"].nunique() // _ROWS_PER_INNER_FOLD)
    return groups_at(tiles, level) % n_folds, level


def _counts(tiles: pd.DataFrame, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Count tiles by group and stratum: a class, or a band of the groups' values."""
    n_groups = groups.max() + 1
    if is_numeric(tiles):
        means = np.bincount(groups, tiles["target"]) / np.bincount(groups)
        ranks = np.lexsort((rng.random(n_groups), means)).argsort()
        # Two bands put a low and a high value in a held-out set. With one value it has no R².
        bands = np.clip(n_groups // 5, 2 if n_groups >= 6 else 1, 5)
        strata = (ranks * bands // n_groups)[groups]
    else:
        rows = by_class(tiles[["target"]].assign(group=groups))
        groups, strata = rows["group"].to_numpy(), pd.factorize(rows["target"], sort=True)[0]
    counts = np.zeros((n_groups, strata.max() + 1), int)
    np.add.at(counts, (groups, strata), 1)
    return counts


def _pinned(counts: np.ndarray) -> np.ndarray:
    return (counts == counts.sum(axis=0)).any(axis=1)


def _draw(counts: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    totals = counts.sum(axis=0)
    order = rng.permutation(len(counts))
    held = np.zeros(len(counts), bool)
    taken = np.zeros_like(totals)

    def take(group: int) -> bool:
        if held[group] or (taken + counts[group] == totals).any():
            return False
        held[group] = True
        taken[:] += counts[group]
        return True

    for stratum in np.argsort((counts > 0).sum(axis=0), kind="stable"):
        if not taken[stratum]:
            any(take(group) for group in order if counts[group, stratum])
    for group in order:
        miss = taken / totals - share
        if np.square(miss + counts[group] / totals).sum() < np.square(miss).sum():
            take(group)
    return held
