"""The stored arrays answer as scikit-learn's own estimators do."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from texture_lightning.data.task import Task
from texture_lightning.methods.classifiers import apply_classifier, fit_classifier, out_of_bag


def answers(name, rows, targets, task):
    learned = fit_classifier(name, rows[:60], targets[:60], task, 0, 20)
    return apply_classifier(name, learned, rows[60:], task).values


def sample(n_classes, noise):
    labels = np.arange(90) % n_classes
    rows = labels[:, None] + np.random.default_rng(n_classes).normal(0, noise, (90, 4))
    return rows, labels, Task(tuple("abcde"[:n_classes]))


@pytest.mark.parametrize("name", ["forest", "lda", "svm"])
def test_each_classifier_learns_classes_and_numbers(name):
    rows, labels, task = sample(3, 0.05)
    assert np.array_equal(answers(name, rows, labels, task).argmax(axis=1), labels[60:])
    said = answers(name, rows, 10.0 * labels, Task())
    np.testing.assert_allclose(said[:, 0], 10 * labels[60:], atol=2)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_an_svm_answers_as_scikit_learn_does(n_classes):
    rows, labels, task = sample(n_classes, 1)
    peer = make_pipeline(StandardScaler(), SVC(gamma="auto")).fit(rows[:60], labels[:60])
    margins = peer.decision_function(rows[60:]).reshape(30, -1)
    np.testing.assert_allclose(answers("svm", rows, labels, task)[:, -margins.shape[1] :], margins)
    targets = (labels - labels[:60].mean()) / labels[:60].std()
    peer = make_pipeline(StandardScaler(), SVR(gamma="auto")).fit(rows[:60], targets[:60])
    said = answers("svm", rows, targets, Task())[:, 0]
    np.testing.assert_allclose(said, peer.predict(rows[60:]), atol=5e-3)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_forest_answers_as_scikit_learn_does(n_classes):
    rows, labels, task = sample(n_classes, 1)
    options = {"n_estimators": 20, "max_samples": 42, "max_features": "sqrt", "random_state": 0}
    peer = RandomForestClassifier(**options).fit(rows[:60], labels[:60])
    np.testing.assert_allclose(answers("forest", rows, labels, task), peer.predict_proba(rows[60:]))
    peer.set_params(oob_score=True).fit(rows[:60], labels[:60])
    votes = out_of_bag(rows[:60], labels[:60], task, 0, 20).values
    np.testing.assert_allclose(votes, peer.oob_decision_function_)
    peer = RandomForestRegressor(**options).fit(rows[:60], labels[:60])
    said = answers("forest", rows, labels * 1.0, Task())[:, 0]
    np.testing.assert_allclose(said, peer.predict(rows[60:]))
