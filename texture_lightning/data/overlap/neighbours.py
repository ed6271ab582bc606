"""Approximate nearest neighbours among millions of descriptors, by a k-means tree."""

from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np
from scipy.sparse import csr_array

from texture_lightning.data.overlap.keypoints import closeness

_CELL_SIZE = 256
_MAX_BRANCHES = 128
_SAMPLE_PER_BRANCH = 24
_LLOYD_STEPS = 2
_CHUNK = 4096


def nearest_in_other_groups(
    descriptors: np.ndarray, groups: np.ndarray, seed: int, pool: Executor
) -> np.ndarray:
    """Return for each descriptor the index of a near one of another group, or else its own.

    Each seed cuts the space differently, so a neighbour that one misses another may find.
    """
    nearest = np.arange(len(descriptors), dtype=np.int32)

    def search(branch: np.ndarray) -> None:
        for cell in _cells(descriptors, branch, np.random.default_rng(seed)):
            members, group = descriptors[cell], groups[cell]
            scores = closeness(members, members)
            is_same = group[:, None] == group
            np.putmask(scores, is_same, -np.inf)
            best = scores.argmax(axis=1)
            nearest[cell] = np.where(group[best] == group, cell, cell[best])

    if len(descriptors):
        branches = _split(descriptors, nearest.copy(), np.random.default_rng(seed))
        list(pool.map(search, branches))
    return nearest


def _cells(
    descriptors: np.ndarray, members: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    if len(members) <= 2 * _CELL_SIZE:
        yield members
        return
    for branch in _split(descriptors, members, random):
        yield from _cells(descriptors, branch, random)


def _split(
    descriptors: np.ndarray, members: np.ndarray, random: np.random.Generator
) -> list[np.ndarray]:
    """Share `members` out among k-means centres."""
    count = min(_MAX_BRANCHES, -(-len(members) // _CELL_SIZE))
    sample = descriptors[random.choice(members, count * _SAMPLE_PER_BRANCH)]
    centres = sample[:count]
    for _ in range(_LLOYD_STEPS):
        labels = closeness(sample, centres).argmax(axis=1)
        owns = csr_array((np.ones(len(sample), np.int32), (labels, np.arange(len(sample)))))
        centres = (owns @ sample) // owns.sum(axis=1).clip(1)[:, None]
    chunks = np.split(members, range(_CHUNK, len(members), _CHUNK))
    labels = np.concatenate(
        [closeness(descriptors[chunk], centres).argmax(axis=1).astype(np.uint8) for chunk in chunks]
    )
    sizes = np.bincount(labels)
    if count > 1 and sizes.max() > 0.95 * len(members):  # copies of one descriptor don't separate
        return np.array_split(random.permutation(members), count)
    branches = np.split(members[labels.argsort(kind="stable")], sizes.cumsum()[:-1])
    return [branch for branch in branches if len(branch)]
