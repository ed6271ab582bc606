"""The papers' forest, LDA and SVM, and a majority vote. Each also takes a numeric target."""

from typing import Literal

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from texture_lightning.data.task import Task
from texture_lightning.descriptors.parallel import thread_count
from texture_lightning.evaluation.lda import lda_log_odds
from texture_lightning.evaluation.predictions import Outputs

Classifier = Literal["forest", "lda", "svm", "majority"]
PAPER_TREES = 500
_DRAWN_SHARE = 0.7


def fit_predict(
    classifier: Classifier,
    features: np.ndarray,
    targets: np.ndarray,
    queries: np.ndarray,
    task: Task,
    seed: int,
    trees: int = PAPER_TREES,
) -> Outputs:
    """Learn from `features` and encoded `targets`, which hold every class, and answer `queries`."""
    if classifier == "majority":
        usual = [targets.mean()] if task.numeric else np.bincount(targets) / len(targets)
        return Outputs(np.tile(usual, (len(queries), 1)))
    if classifier == "forest":
        forest = _forest(task, seed, trees, len(targets)).fit(features, targets)
        # Threads would add the trees' votes in a varying order.
        forest.set_params(n_jobs=1)
        predict = forest.predict if task.numeric else forest.predict_proba
        return Outputs(predict(queries).reshape(len(queries), -1))
    if task.numeric:
        centre, spread = targets.mean(), targets.std() or 1
        learner = SVR(gamma="auto") if classifier == "svm" else RidgeCV(np.logspace(-3, 3, 7))
        fitted = make_pipeline(StandardScaler(), learner).fit(features, (targets - centre) / spread)
        return Outputs(centre + spread * fitted.predict(queries)[:, None])
    if classifier == "lda":
        return Outputs(softmax(lda_log_odds(features, targets, queries), axis=1))
    svm = make_pipeline(StandardScaler(), SVC(gamma="auto")).fit(features, targets)
    margins = svm.decision_function(queries)
    # These rank and vote as the SVM does, but aren't calibrated.
    return Outputs(np.c_[-margins, margins] if margins.ndim == 1 else margins, logits=True)


def out_of_bag(
    features: np.ndarray, targets: np.ndarray, task: Task, seed: int, trees: int = PAPER_TREES
) -> Outputs:
    """Predict each row with the trees of one forest that didn't draw it."""
    forest = (
        _forest(task, seed, trees, len(targets)).set_params(oob_score=True).fit(features, targets)
    )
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
