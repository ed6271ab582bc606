"""Grouping images that are copies of each other or views of one field."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import threadpool_limits

from texture_lightning.console import progress
from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.overlap.alignment import show_one_field
from texture_lightning.data.overlap.keypoints import (
    KEYPOINT,
    MAX_KEYPOINTS,
    Sketch,
    agree,
    describe_matches,
)
from texture_lightning.data.overlap.neighbours import nearest_in_other_groups
from texture_lightning.parallel import core_count

_ROUNDS = 4
_CANDIDATES_PER_ROUND = 2
_MIN_VOTES = 3
_VOTE_WINDOW = 6

# SIFT sees through turns and zooms, but not a mirror or a detector that reverses the contrast.
_VARIANTS: tuple[Callable[[Sketch], Sketch], ...] = (
    lambda sketch: sketch,
    Sketch.mirrored,
    Sketch.negative,
)
_VARIANT_KEYPOINTS = 80
# The index sets the search's memory, so a large set gives it fewer keypoints of each image.
_KEYPOINT_BUDGET = 6_000_000
_MIN_KEYPOINTS = 200


class _Pair(NamedTuple):
    first: int
    second: int
    variant: int


def find_overlaps(
    digests: Sequence[str], load_grey: Callable[[int], np.ndarray], cache: Cache
) -> np.ndarray:
    """Label images so that those linked by a chain of overlaps share a label.

    An image's label depends on the set of digests only, not on their order or the thread count.

    Args:
        digests: A hash of each image's pixels.
        load_grey: Returns image i in 8-bit grey, without its data bar. Several threads call it.
        cache: Keeps each image's keypoints, and the labels.

    Returns:
        A label for each image. Labels count from 0 without gaps.
    """
    distinct, first, position = np.unique(
        np.array(digests, str), return_index=True, return_inverse=True
    )
    if len(distinct) < 2:
        return position

    def sketch(image: int) -> Sketch:
        key = content_key("sketch", str(distinct[image]))
        packed = cache.fetch(key, lambda: Sketch.of(load_grey(int(first[image]))).pack())
        return Sketch.unpack(np.array(packed))  # a copy, since each memory map holds a file open

    def group() -> np.ndarray:
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(core_count()) as pool:
            return _group(len(distinct), sketch, pool)

    return cache.fetch(content_key("overlaps", distinct), group)[position]


def _group(count: int, sketch: Callable[[int], Sketch], pool: Executor) -> np.ndarray:
    def overlaps(pair: _Pair) -> bool:
        return show_one_field(sketch(pair.first), _VARIANTS[pair.variant](sketch(pair.second)))

    index = _Index(count, sketch, pool)
    fields = DisjointSet(range(count))
    labels = np.arange(count, dtype=np.int32)
    tried: set[_Pair] = set()
    # Each round looks outside the groups found so far, so near copies can't hide a farther view.
    for _ in progress(range(_ROUNDS), "Looking for overlaps"):
        index.add_neighbours(labels, pool)
        candidates = set()
        for pairs in pool.map(index.likely_pairs, range(count)):
            fresh = [p for p in pairs if labels[p.first] != labels[p.second] and p not in tried]
            candidates.update(fresh[:_CANDIDATES_PER_ROUND])
        tried |= candidates
        ordered = sorted(candidates)
        for pair in compress(ordered, pool.map(overlaps, ordered)):
            fields.merge(pair.first, pair.second)
        labels = np.array([fields[image] for image in range(count)], np.int32)
    return np.unique(labels, return_inverse=True)[1]


class _Index:
    """Every image's keypoints in one array, and the neighbours found for each so far."""

    def __init__(self, count: int, sketch: Callable[[int], Sketch], pool: Executor) -> None:
        quota = min(MAX_KEYPOINTS, max(_MIN_KEYPOINTS, _KEYPOINT_BUDGET // count))
        room = quota + (len(_VARIANTS) - 1) * _VARIANT_KEYPOINTS
        keypoints = np.empty(count * room, KEYPOINT)

        def fill_slot(image: int) -> list[int]:
            plain = sketch(image)
            strongest = Sketch(plain.thumbnail, plain.keypoints[:_VARIANT_KEYPOINTS])
            parts = [
                plain.keypoints[:quota],
                *(variant(strongest).keypoints for variant in _VARIANTS[1:]),
            ]
            sizes = [len(part) for part in parts]
            keypoints[image * room :][: sum(sizes)] = np.concatenate(parts)
            return sizes

        # Slots are filled and closed up in place, since a copy would double the memory.
        sizes = np.array(
            list(progress(pool.map(fill_slot, range(count)), "Finding keypoints", count))
        )
        self.starts = np.append(0, sizes.cumsum())
        for image, size in enumerate(sizes.sum(axis=1)):
            keypoints[self.starts[image * len(_VARIANTS)] :][:size] = keypoints[image * room :][
                :size
            ]
        self.keypoints = keypoints[: self.starts[-1]]
        # A view is an image in a variant, numbered image * len(_VARIANTS) + variant.
        self.views = np.arange(count * len(_VARIANTS), dtype=np.int32).repeat(sizes.ravel())
        self.neighbours: list[np.ndarray] = []

    def add_neighbours(self, labels: np.ndarray, pool: Executor) -> None:
        """Give each keypoint one more neighbour, from an image with another label."""
        groups = labels.repeat(len(_VARIANTS))[self.views]
        descriptors, seed = self.keypoints["descriptor"], len(self.neighbours)
        self.neighbours.append(nearest_in_other_groups(descriptors, groups, seed, pool))

    def likely_pairs(self, image: int) -> list[_Pair]:
        """Rank an image's partners by how many couples of its matches fit one transform."""
        view = image * len(_VARIANTS)
        own = np.arange(self.starts[view], self.starts[view + 1])
        found = np.sort([nearest[own] for nearest in self.neighbours], axis=0)
        is_new = np.diff(found, axis=0, prepend=-1) != 0
        sources, targets = own[is_new.nonzero()[1]], found[is_new]
        matches = describe_matches(self.keypoints[sources], self.keypoints[targets])
        # Matches that agree turn alike, so in this order a short window finds them.
        order = np.lexsort((np.angle(matches[2]), self.views[targets]))
        matches, partners = matches[:, order], self.views[targets[order]]
        votes = []
        for step in range(1, _VOTE_WINDOW + 1):
            fits = agree(matches[:, step:], matches[:, :-step])
            votes.append(partners[step:][fits & (partners[step:] == partners[:-step])])
        views, counts = np.unique(np.concatenate(votes), return_counts=True)
        order = np.argsort(-counts, kind="stable")
        ranked = views[order][counts[order] >= _MIN_VOTES].tolist()
        return [
            _Pair(min(image, other), max(image, other), variant)
            for other, variant in (divmod(view, len(_VARIANTS)) for view in ranked)
        ]
