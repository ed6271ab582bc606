"""How alike micrographs are: distances, groups and outliers, without labels."""

import numpy as np

from texture_lightning.parallel import spans

NEIGHBOURS = 3
_COMPONENTS, _ROWS_AT_ONCE = 128, 1024
_MAX_GROUPS, _MIN_GROUP, _MAX_SILHOUETTE_ROWS = 12, 4, 2000


def unit_vectors(features: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Standardise rows and give them length 1. The distance of two is 1 less their product."""
    standard = (features - centre) / scale
    return standard / np.linalg.norm(standard, axis=1, keepdims=True).clip(1e-12)


def nearest(queries: np.ndarray, vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (queries, count) rows of `vectors` closest to each query, and their distances."""
    parts = [vectors[span].astype(np.float32) @ queries.T for span in spans(len(vectors), 256)]
    distances = (1 - np.concatenate(parts).T).clip(0)
    rows = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return rows, np.take_along_axis(distances, rows, axis=1)


def compressed(vectors: np.ndarray) -> np.ndarray:
    """Return narrower rows that have nearly the same products with each other."""
    from sklearn.utils.extmath import randomized_svd

    left, lengths, _ = randomized_svd(vectors, min(_COMPONENTS, *vectors.shape), random_state=0)
    return left * lengths


def isolation(points: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """Return each row's mean distance to its nearest few of other `fields`; NaN without any."""
    count = min(NEIGHBOURS, len(fields) - int(np.bincount(fields).max()))
    found = np.full(len(points), np.nan)
    for span in spans(len(points), _ROWS_AT_ONCE) if count else ():
        distances = np.where(fields[span, None] == fields, np.inf, 1 - points[span] @ points.T)
        found[span] = np.partition(distances, count - 1)[:, :count].mean(axis=1)
    return found.clip(0)


def texture_groups(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cluster rows by k-means, with the k of the best silhouette.

    Returns:
        Each row's group, counted from 1 by falling size, and its distance from the group's centre.
    """
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    distinct = len(np.unique(points.round(3), axis=0))
    sample = np.random.default_rng(0).permutation(len(points))[:_MAX_SILHOUETTE_ROWS]
    counts = range(2, min(_MAX_GROUPS, distinct // _MIN_GROUP) + 1) or [1]
    fits = [KMeans(count, n_init=4, random_state=0).fit(points[sample]) for count in counts]
    if len(fits) > 1:
        fits = [max(fits, key=lambda fit: silhouette_score(points[sample], fit.labels_))]
    distances = fits[0].transform(points)
    groups = distances.argmin(axis=1)
    return np.argsort(-np.bincount(groups), kind="stable").argsort()[groups] + 1, distances.min(1)
