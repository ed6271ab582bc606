import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

from texture_lightning.data.task import Task
from texture_lightning.evaluation.confounders import find_causes, find_confounders
from texture_lightning.evaluation.lda import fit_lda, lda_leave_one_out, lda_log_odds
from texture_lightning.evaluation.ridge import ridge_path

CLASSES = Task(("c0", "c1", "c2"))


@pytest.mark.parametrize("width", [8, 100])
def test_ridge_matches_refitting_without_each_fold(width):
    rng = np.random.default_rng(width)
    x, weights, folds = rng.normal(size=(40, width)), rng.uniform(1, 3, 40), np.arange(40) % 5
    y, weights = x[:, :2] + rng.normal(size=(40, 2)), weights / weights.mean()
    (solved,) = ridge_path(x, y, weights, folds, [0.3])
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
        own = softmax(lda_log_odds(x[[row]], *fit_lda(x[others], labels[others])), axis=1)
        np.testing.assert_allclose(fast[[row]], own, atol=1e-6)
        peer = LinearDiscriminantAnalysis().fit(x[others], labels[others])
        assert fast[row].argmax() == peer.predict(x[[row]])[0]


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
    ).assign(specimen="", width=64, height=64, colour=False)
    named = [sentence.split(" goes")[0] for sentence in find_confounders(manifest, CLASSES)]
    assert named == ["Pixel size", "The column 'operator'"]


def test_columns_of_specimens_are_tested_over_specimens():
    specimens = np.arange(150) // 10
    labels = np.array(list("aaaaaaaabbbbbbb"))[specimens]
    manifest = pd.DataFrame({"target": labels, "specimen": specimens.astype(str)})
    manifest = manifest.assign(field=range(150), pixel_size=1, brightness=1, width=9, height=9)
    # Over 150 fields this would give p < 0.001; over 15 specimens it is nothing unusual.
    manifest["furnace"] = np.array(list("xxxxxxyyxxxyyyy"))[specimens]
    manifest["etch"] = np.where(labels == "a", "nital", "picral")
    (sentence,) = find_confounders(manifest.assign(colour=False), Task(("a", "b")))
    assert "'etch'" in sentence
    assert "over 15 specimens" in sentence


@pytest.mark.parametrize(
    ("column", "imaging"),
    [
        *((name, True) for name in ("Detector", "accel_kV", "WorkingDistance", "放大倍数", "Date")),
        *((name, False) for name in ("anneal time (h)", "stretch", "Magnesium", "exposure hours")),
    ],
)
def test_a_treatment_is_a_cause_and_no_confounder(column, imaging):
    manifest = pd.DataFrame({"target": list("ab") * 8, column: [1, 2] * 8, "field": range(16)})
    manifest = manifest.assign(specimen="", pixel_size=1, brightness=1, width=9, height=9, colour=0)
    found = [len(find(manifest, Task(("a", "b")))) for find in (find_confounders, find_causes)]
    assert found == [imaging, not imaging]
