import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from texture_lightning.evaluation.classifiers import fit_predict
from texture_lightning.evaluation.closed_form import head_outputs, head_rows, solve_head
from texture_lightning.networks.texture_network import Head

from tests.tables import specimens_by_class, tile_table
from texture_lightning.data.task import Task
from texture_lightning.evaluation import closed_form
from texture_lightning.evaluation.confounders import find_confounders
from texture_lightning.evaluation.lda import lda_leave_one_out, lda_log_odds
from texture_lightning.evaluation.ridge import solve_ridge

CLASSES = Task(("c0", "c1", "c2"))


@pytest.mark.parametrize("width", [8, 100])
def test_ridge_matches_refitting_without_each_fold(width):
    rng = np.random.default_rng(width)
    x, weights, folds = rng.normal(size=(40, width)), rng.uniform(1, 3, 40), np.arange(40) % 5
    y, weights = x[:, :2] + rng.normal(size=(40, 2)), weights / weights.mean()
    solved = solve_ridge(x, y, weights, folds)
    alpha = solved.penalty * (weights @ np.square(x - weights @ x / 40)).sum() / 40
    whole = Ridge(alpha).fit(x, y, weights)
    np.testing.assert_allclose(x @ solved.weight.T + solved.bias, whole.predict(x), atol=1e-8)
    for held in (folds == fold for fold in range(5)):
        without = Ridge(alpha).fit(x[~held], y[~held], weights[~held])
        np.testing.assert_allclose(solved.held_out[held], without.predict(x[held]), atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_leave_one_out_lda_matches_refitting_even_when_singular(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=80)
    x = softmax(rng.normal(size=(80, 7)) + 0.7 * np.eye(7)[labels], axis=1)  # rows sum to 1
    fast = softmax(lda_leave_one_out(x, labels), axis=1)
    for row in range(80):
        others = np.arange(80) != row
        own = softmax(lda_log_odds(x[others], labels[others], x[[row]]), axis=1)
        np.testing.assert_allclose(fast[[row]], own, atol=1e-6)
        peer = LinearDiscriminantAnalysis().fit(x[others], labels[others])
        assert fast[row].argmax() == peer.predict(x[[row]])[0]


def specimen_features(tiles, signal, rng):
    """Each specimen has a look of its own that is as strong as its target's."""
    looks = pd.factorize(tiles["specimen"])[0]
    own = rng.normal(size=(looks.max() + 1, 30))[looks]
    return (signal + own + 0.3 * rng.normal(size=own.shape)).astype(np.float32)


def test_confidence_matches_accuracy_on_new_specimens():
    rng, gaps = np.random.default_rng(0), []
    train, test = specimens_by_class([5] * 3), specimens_by_class([60] * 3, micrographs=1)
    for _ in range(10):
        centres, head = 0.35 * rng.normal(size=(3, 30)), Head(30, 3)
        known, new = (
            specimen_features(t, centres[CLASSES.encode(t["target"])], rng) for t in (train, test)
        )
        assert solve_head(head, known, train, CLASSES, "specimen", "balanced") == "specimen"
        belief = softmax(head_outputs(head, new, CLASSES).values, axis=1)
        gaps.append(
            belief.max(axis=1).mean() - (belief.argmax(1) == CLASSES.encode(test["target"])).mean()
        )
    assert abs(np.mean(gaps)) < 0.1


def test_prediction_intervals_cover_new_specimens():
    rng, covered = np.random.default_rng(0), []
    for _ in range(10):
        slope, head = rng.normal(size=30), Head(30, 1)
        train, test = (
            tile_table([(value, str(value)) for value in rng.normal(size=n) for _ in range(3)])
            for n in (10, 50)
        )
        known, new = (
            specimen_features(t, np.outer(t["target"], slope), rng) for t in (train, test)
        )
        solve_head(head, known, train, Task(), "specimen", "none")
        outputs = head_outputs(head, new, Task())
        covered.append((np.abs(outputs.values[:, 0] - test["target"]) <= outputs.margin).mean())
    assert np.mean(covered) >= 0.85


def test_too_many_tiles_are_averaged_within_their_micrographs(monkeypatch):
    monkeypatch.setattr(closed_form, "_MAX_ROWS", 6)
    rows = head_rows(tile_table([("x", "")] * 3, tiles=4))
    assert list(rows) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]


@pytest.mark.parametrize("classifier", ["forest", "lda", "svm"])
def test_each_classifier_learns_classes_and_numbers(classifier):
    labels = np.arange(90) % 3
    x = labels[:, None] + np.random.default_rng(0).normal(0, 0.05, (90, 4))
    said = fit_predict(classifier, x[:60], labels[:60], x[60:], CLASSES, 0, 20).values
    assert np.array_equal(said.argmax(axis=1), labels[60:])
    said = fit_predict(classifier, x[:60], 10.0 * labels[:60], x[60:], Task(), 0, 20).values
    np.testing.assert_allclose(said[:, 0], 10 * labels[60:], atol=2)


def test_only_columns_that_go_with_the_label_are_named():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    manifest = pd.DataFrame(
        {
            "target": np.where(labels, "c0", "c1"),
            "field": range(60),
            "pixel_size": 0.1 + labels + rng.random(60),
            "brightness": rng.random(60),
            "operator": np.where(labels, "day", "night"),
            "note": [f"image {n}" for n in range(60)],
        }
    ).assign(width=64, height=64, colour=False)
    named = [sentence.split(" goes")[0] for sentence in find_confounders(manifest, CLASSES)]
    assert named == ["Pixel size", "The column 'operator'"]
