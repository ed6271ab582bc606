"""The papers' forest, LDA and SVM, and a majority vote. Each also takes a numeric target.

scikit-learn fits them, and what it learned is kept as plain arrays, which need no pickle.
"""

from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from texture_lightning.data.task import Task
from texture_lightning.evaluation.lda import fit_lda, lda_log_odds
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.methods.forest import forest_votes, grow_forest

Classifier = Literal["forest", "lda", "svm", "majority"]
Learned = dict[str, np.ndarray]
PAPER_TREES = 500


def fit_classifier(
    name: Classifier, features: np.ndarray, targets: np.ndarray, task: Task, seed: int, trees: int
) -> Learned:
    """Learn from (rows, width) `features` and encoded `targets`, which hold every class."""
    if name == "majority":
        usual = [targets.mean()] if task.numeric else np.bincount(targets) / len(targets)
        return {"usual": np.asarray(usual)}
    if name == "forest":
        return grow_forest(features, targets, task.numeric, seed, trees)[0]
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
        return Outputs(forest_votes(learned, rows))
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
    nodes, drew = grow_forest(features, targets, task.numeric, seed, trees)
    return Outputs(forest_votes(nodes, features, drew))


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
