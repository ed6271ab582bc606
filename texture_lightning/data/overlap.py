"""Grouping images that are copies of each other or views of one field."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import threadpool_limits

from texture_lightning.console import progress
from texture_lightning.data.alignment import show_one_field
from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.keypoints import KEYPOINT, Sketch, agree, describe_matches
from texture_lightning.data.neighbours import nearest_in_other_groups

_ROUNDS = 4
_CANDIDATES_PER_ROUND = 2
_FEWEST_VOTES = 3
_VOTE_WINDOW = 6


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
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(os.cpu_count()) as pool:
            return _group(len(distinct), sketch, pool)

    return cache.fetch(content_key("overlaps", distinct), group)[position]


def _group(count: int, sketch: Callable[[int], Sketch], pool: Executor) -> np.ndarray:
    found = pool.map(lambda image: sketch(image).keypoints.copy(), range(count))
    parts = list(progress(found, "Finding keypoints", count))
    sizes = [len(part) for part in parts]
    keypoints = np.concatenate(parts)
    del parts
    owners = np.repeat(np.arange(count, dtype=np.int32), sizes)
    spans = [range(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]

    fields = DisjointSet(range(count))
    labels = np.arange(count, dtype=np.int32)
    tried: set[tuple[int, int]] = set()
    neighbours: list[np.ndarray] = []
    # Each round looks outside the groups found so far, so near copies can't hide a farther view.
    for seed in progress(range(_ROUNDS), "Looking for overlaps"):
        neighbours.append(
            nearest_in_other_groups(keypoints["descriptor"], labels[owners], seed, pool)
        )
        candidates = set()
        rankings = pool.map(partial(_likely_partners, keypoints, owners, neighbours), spans)
        for image, partners in enumerate(rankings):
            pairs = [(min(image, p), max(image, p)) for p in partners if labels[p] != labels[image]]
            candidates.update([pair for pair in pairs if pair not in tried][:_CANDIDATES_PER_ROUND])
        tried |= candidates
        ordered = sorted(candidates)
        verdicts = pool.map(lambda pair: show_one_field(*map(sketch, pair)), ordered)
        for pair, is_overlap in zip(ordered, verdicts, strict=True):
            if is_overlap:
                fields.merge(*pair)
        labels = np.array([fields[image] for image in range(count)], np.int32)
    return np.unique(labels, return_inverse=True)[1]


def _likely_partners(
    keypoints: np.ndarray, owners: np.ndarray, neighbours: list[np.ndarray], span: range
) -> list[int]:
    """Rank images by how many couples of matches to the keypoints in `span` fit one transform."""
    found = np.array([nearest[span.start : span.stop] for nearest in neighbours], np.int64)
    sources, targets = np.divmod(
        np.unique(np.array(span, np.int64) * len(owners) + found), len(owners)
    )
    matches = describe_matches(keypoints[sources], keypoints[targets])
    # In this order, matches that agree lie close together, so a short window finds them.
    order = np.lexsort((np.angle(matches[2] * 1j), owners[targets]))
    matches, partners = matches[:, order], owners[targets[order]]
    votes = []
    for step in range(1, _VOTE_WINDOW + 1):
        fits = (partners[step:] == partners[:-step]) & agree(matches[:, step:], matches[:, :-step])
        votes.append(partners[step:][fits])
    images, counts = np.unique(np.concatenate(votes), return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return images[order][counts[order] >= _FEWEST_VOTES].tolist()
