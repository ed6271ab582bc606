"""The papers' forest, LDA and SVM, and a majority vote. Each also takes a numeric target.

scikit-learn fits them, and what it learned is kept as plain arrays, which need no pickle.
"""

from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from texture_lightning.data.task import Task
from texture_lightning.descriptors.parallel import kernel, thread_count
from texture_lightning.evaluation.lda import fit_lda, lda_log_odds
from texture_lightning.evaluation.predictions import Outputs

Classifier = Literal["forest", "lda", "svm", "majority"]
Learned = dict[str, np.ndarray]
PAPER_TREES = 500
_DRAWN_SHARE = 0.7


def fit_classifier(
    name: Classifier, features: np.ndarray, targets: np.ndarray, task: Task, seed: int, trees: int
) -> Learned:
    """Learn from (rows, width) `features` and encoded `targets`, which hold every class."""
    if name == "majority":
        usual = [targets.mean()] if task.numeric else np.bincount(targets) / len(targets)
        return {"usual": np.asarray(usual)}
    if name == "forest":
        return _nodes(_forest(task, seed, trees, len(targets)).fit(features, targets))
    if name == "lda" and not task.numeric:
        return dict(zip(("means", "whitening", "counts"), fit_lda(features, targets), strict=True))
    scaler = StandardScaler().fit(features)
    learned, rows = {"centre": scaler.mean_, "scale": scaler.scale_}, scaler.transform(features)
    if not task.numeric:
        svm = SVC(gamma="auto").fit(rows, targets)
        weight = _pair_weights(svm)
        return learned | {"support": svm.support_vectors_, "weight": weight, "bias": svm.intercept_}
    centre, spread = targets.mean(), targets.std() or 1
    model = SVR(gamma="auto") if name == "svm" else RidgeCV(np.logspace(-3, 3, 7))
    model.fit(rows, (targets - centre) / spread)
    if name == "svm":
        learned["support"] = model.support_vectors_
    weight = (model.dual_coef_ if name == "svm" else model.coef_).reshape(-1, 1)
    return learned | {"weight": spread * weight, "bias": centre + spread * model.intercept_}


def apply_classifier(name: Classifier, learned: Learned, rows: np.ndarray, task: Task) -> Outputs:
    """Answer (rows, width) features with what `fit_classifier` learned."""
    if name == "majority":
        return Outputs(np.tile(learned["usual"], (len(rows), 1)))
    if name == "forest":
        nodes = (learned[key] for key in ("roots", "children", "feature", "threshold", "value"))
        return Outputs(_mean_leaf(np.ascontiguousarray(rows, np.float32), *nodes))
    if name == "lda" and not task.numeric:
        return Outputs(softmax(lda_log_odds(rows, **learned), axis=1))
    rows = (rows - learned["centre"]) / learned["scale"]
    if name == "svm":
        rows = rbf_kernel(rows, learned["support"])
    values = rows @ learned["weight"] + learned["bias"]
    return Outputs(values) if task.numeric else Outputs(_votes(values, task.n_outputs), logits=True)


def out_of_bag(
    features: np.ndarray, targets: np.ndarray, task: Task, seed: int, trees: int
) -> Outputs:
    """Predict each row with the trees of one forest that didn't draw it."""
    forest = _forest(task, seed, trees, len(targets)).set_params(oob_score=True)
    forest.fit(features, targets)
    values = forest.oob_prediction_ if task.numeric else forest.oob_decision_function_
    return Outputs(values.reshape(len(targets), -1))


def _forest(
    task: Task, seed: int, trees: int, rows: int
) -> RandomForestClassifier | RandomForestRegressor:
    forest = RandomForestRegressor if task.numeric else RandomForestClassifier
    drawn = max(1, int(_DRAWN_SHARE * rows))
    return forest(
        trees, max_samples=drawn, max_features="sqrt", random_state=seed, n_jobs=thread_count()
    )


def _nodes(forest: RandomForestClassifier | RandomForestRegressor) -> Learned:
    """List all trees' nodes end to end. Children count from their tree's root; a leaf's are -1."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    return {
        "roots": np.cumsum([0, *(tree.node_count for tree in trees[:-1])]),
        "children": np.concatenate([np.c_[t.children_left, t.children_right] for t in trees]),
        "feature": np.concatenate([tree.feature for tree in trees]),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.concatenate([tree.value[:, 0] for tree in trees]),
    }


@kernel
def _mean_leaf(
    rows: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    total = np.zeros((len(rows), value.shape[1]))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while children[node, 0] >= 0:
                node = root + children[node, int(rows[row, feature[node]] > threshold[node])]
            for output in range(value.shape[1]):
                total[row, output] += value[node, output]
    return total / len(roots)


def _pair_weights(svm: SVC) -> np.ndarray:
    """Return each support vector's weight in the decision between each pair of classes."""
    owner = np.repeat(np.arange(len(svm.n_support_)), svm.n_support_)
    columns = [
        svm.dual_coef_[second - 1] * (owner == first) + svm.dual_coef_[first] * (owner == second)
        for first, second in combinations(range(len(svm.n_support_)), 2)
    ]
    return np.stack(columns, axis=1)


def _votes(margins: np.ndarray, n_classes: int) -> np.ndarray:
    """Count each class's wins over the others. Margins break ties; nothing is calibrated."""
    if n_classes == 2:
        return np.c_[-margins, margins]
    first, second = np.eye(n_classes)[np.array(np.triu_indices(n_classes, 1))]
    lead = margins @ (first - second)
    return (margins >= 0) @ first + (margins < 0) @ second + lead / (3 * (np.abs(lead) + 1))
