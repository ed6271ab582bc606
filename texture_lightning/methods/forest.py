"""The papers' random forest, as plain arrays of nodes.

The trees are scikit-learn's, with the seeds that its forest would give them. Growing them here
spares the checks and copies that, on a few hundred rows, take longer than the trees.
"""

from typing import Any

import numpy as np
import sklearn
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from texture_lightning.descriptors.compiling import kernel
from texture_lightning.errors import InputError
from texture_lightning.parallel import parallel_map, spans

Nodes = dict[str, np.ndarray]
_DRAWN_SHARE = 0.7
_TREES_PER_JOB = 25


def grow_forest(
    features: np.ndarray, targets: np.ndarray, numeric: bool, seed: int, trees: int
) -> tuple[Nodes, np.ndarray]:
    """Return all trees' nodes end to end, and (trees, rows) marks of the rows that each drew.

    A node's children count from its tree's root, and a leaf's are -1.
    """
    rows, count = np.asfortranarray(features, np.float32), len(targets)
    if not np.isfinite(rows).all():
        raise InputError("The descriptor gave features that aren't finite. Correct it.")
    seeds = np.random.RandomState(seed).randint(np.iinfo(np.int32).max, size=trees)
    kind = DecisionTreeRegressor if numeric else DecisionTreeClassifier

    def grow(span: slice) -> list[tuple[Any, np.ndarray]]:
        rng, grown = np.random.RandomState(), []  # seeding one anew is faster than making one
        with sklearn.config_context(skip_parameter_validation=True):
            for own in seeds[span]:
                rng.seed(own)
                drawn = rng.randint(0, count, max(1, int(_DRAWN_SHARE * count)), dtype=np.int32)
                weights = np.bincount(drawn, minlength=count).astype(float)
                rng.seed(own)
                tree = kind(max_features="sqrt", random_state=rng)
                grown.append((tree.fit(rows, targets, weights, False).tree_, weights > 0))
        return grown

    jobs = parallel_map(grow, spans(trees, _TREES_PER_JOB))
    grown, drew = zip(*(tree for job in jobs for tree in job), strict=True)
    nodes = {
        "roots": np.cumsum([0, *(tree.node_count for tree in grown[:-1])]),
        "left": np.concatenate([tree.children_left for tree in grown]),
        "right": np.concatenate([tree.children_right for tree in grown]),
        "feature": np.concatenate([tree.feature for tree in grown]),
        "threshold": np.concatenate([tree.threshold for tree in grown]),
        "value": np.concatenate([tree.value[:, 0] for tree in grown]),
    }
    return nodes, np.array(drew)


def forest_votes(nodes: Nodes, features: np.ndarray, drew: np.ndarray | None = None) -> np.ndarray:
    """Return each row's mean leaf value. Given `drew`, a tree has no vote on rows that it drew."""
    rows = np.ascontiguousarray(features, np.float32)
    skipped = np.zeros((len(nodes["roots"]), 0), bool) if drew is None else drew
    names = "roots", "left", "right", "feature", "threshold", "value"
    return _mean_leaf(rows, skipped, *(nodes[name] for name in names))


@kernel
def _mean_leaf(
    rows: np.ndarray,
    skipped: np.ndarray,
    roots: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    total, votes = np.zeros((len(rows), value.shape[1])), np.zeros(len(rows))
    for tree, root in enumerate(roots):
        for row in range(len(rows)):
            if skipped.shape[1] and skipped[tree, row]:
                continue
            node = root
            while left[node] >= 0:
                goes_left = rows[row, feature[node]] <= threshold[node]
                node = root + (left[node] if goes_left else right[node])
            votes[row] += 1
            for output in range(value.shape[1]):
                total[row, output] += value[node, output]
    for row in range(len(rows)):
        for output in range(value.shape[1]):
            total[row, output] /= max(votes[row], 1)
    return total
