import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from tests.tables import specimens_by_class
from texture_lightning.data.task import Task
from texture_lightning.evaluation.intervals import interval
from texture_lightning.evaluation.jackknife import Estimate, estimates, headline_estimate
from texture_lightning.evaluation.predictions import Outputs, prediction_table, to_predictions
from texture_lightning.evaluation.scores import paired_difference, permutation_p_value, score

CLASSES = Task(("c0", "c1", "c2"))


def class_rows(seed, skill=1.0, n=90):
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % 3
    logits = (rng.normal(size=(n, 3)) + skill * np.eye(3)[truth]).round()  # rounding makes ties
    rows = to_predictions(Outputs(logits, logits=True), CLASSES)
    return rows.assign(target=CLASSES.decode(truth), group=np.arange(n) // 9, repeat=0, id=range(n))


def reference(rows):
    truth, said = rows["target"], rows["prediction"]
    return {
        ("accuracy", ""): metrics.accuracy_score(truth, said),
        ("balanced_accuracy", ""): metrics.balanced_accuracy_score(truth, said),
        ("macro_f1", ""): metrics.f1_score(truth, said, average="macro"),
        ("auroc", ""): metrics.roc_auc_score(truth, rows.filter(like="p_c"), multi_class="ovr"),
        ("precision", "c1"): metrics.precision_score(truth == "c1", said == "c1"),
        ("recall", "c2"): metrics.recall_score(truth == "c2", said == "c2"),
    }


@pytest.mark.parametrize("seed", range(3))
def test_class_metrics_match_scikit_learn_with_and_without_a_group(seed):
    rows = class_rows(seed)
    found = estimates(rows, CLASSES)
    np.testing.assert_equal(headline_estimate(rows, CLASSES), found["accuracy", ""])
    for key, value in reference(rows).items():
        assert found[key].value == pytest.approx(value)
    for key, value in reference(rows[rows["group"] != 0]).items():
        assert found[key].replicates[0] == pytest.approx(value)


def test_r2_is_on_the_modelled_scale_and_mae_in_the_targets_units():
    rng = np.random.default_rng(0)
    truth = rng.uniform(1, 30, 40)
    said = truth * rng.lognormal(0, 0.3, 40)
    rows = pd.DataFrame({"target": truth, "prediction": said, "group": range(40), "repeat": 0})
    found = estimates(rows, Task(log_target=True))
    np.testing.assert_equal(headline_estimate(rows, Task(log_target=True)), found["r2", ""])
    assert found["r2", ""].value == pytest.approx(metrics.r2_score(np.log(truth), np.log(said)))
    assert found["mae", ""].value == pytest.approx(metrics.mean_absolute_error(truth, said))


def test_repeats_do_not_narrow_an_interval():
    rows = class_rows(0)
    once = estimates(rows, CLASSES)["accuracy", ""]
    often = estimates(pd.concat([rows.assign(repeat=n) for n in range(5)]), CLASSES)["accuracy", ""]
    assert (often.n, often.n_groups) == (90, 10)
    assert interval("accuracy", often) == pytest.approx(interval("accuracy", once))


@pytest.mark.parametrize("n_groups", [4, 10, 30])
@pytest.mark.parametrize("mean", [0.5, 0.8, 0.95])
@pytest.mark.parametrize("correlation", [0.02, 0.3, 0.7])
def test_share_intervals_cover_ninety_percent(n_groups, mean, correlation):
    rng, strength, covered = np.random.default_rng(0), 1 / correlation - 1, 0
    for _ in range(1000):
        sizes = rng.integers(4, 40, n_groups)
        hits = rng.binomial(sizes, rng.beta(mean * strength, (1 - mean) * strength, n_groups))
        without = (hits.sum() - hits) / (sizes.sum() - sizes)
        low, high = interval(
            "accuracy", Estimate(hits.sum() / sizes.sum(), without, sizes.sum(), n_groups)
        )
        covered += low <= mean <= high
    assert covered >= 900


@pytest.mark.parametrize("n_groups", [4, 10, 30])
def test_intervals_of_a_number_cover_ninety_percent(n_groups):
    rng, groups, covered = (
        np.random.default_rng(0),
        np.repeat(range(n_groups), 8),
        {"r2": 0, "mae": 0},
    )
    expected = {"r2": 1 - 0.25, "mae": 0.5 * np.sqrt(2 / np.pi)}
    for _ in range(400):
        truth = rng.normal(size=n_groups)[groups]
        errors = rng.normal(0, 0.4, n_groups)[groups] + rng.normal(0, 0.3, len(groups))
        rows = pd.DataFrame(
            {"target": truth, "prediction": truth + errors, "group": groups, "repeat": 0}
        )
        for (metric, _), found in estimates(rows, Task()).items():
            low, high = interval(metric, found)
            covered[metric] += low <= expected[metric] <= high
    assert min(covered.values()) >= 360


def test_a_perfect_score_on_four_groups_is_not_certain_and_one_group_has_no_interval():
    assert interval("accuracy", Estimate(1, np.ones(4), 400, 4)) == pytest.approx(
        stats.binomtest(4, 4).proportion_ci()
    )
    assert np.isnan(interval("accuracy", Estimate(0.9, np.full(1, np.nan), 400, 1))).all()


def test_pairing_tells_a_real_gap_from_a_tie():
    assert paired_difference(class_rows(0, skill=4), class_rows(1, skill=0), CLASSES)[1] > 0
    _, low, high = paired_difference(class_rows(0), class_rows(1), CLASSES)
    assert low < 0 < high


def test_the_permutation_test_shuffles_whole_specimens():
    rows = pd.DataFrame({"target": ["c0"] * 100 + ["c1"] * 100, "group": np.arange(200) // 50})
    p_value = permutation_p_value(rows.assign(prediction=rows["target"]), CLASSES, "specimen")
    assert p_value == pytest.approx(1 / 6, abs=0.03)


def test_each_unit_is_counted_over_the_groups_held_out():
    tiles = specimens_by_class([2, 2, 2])
    outputs = Outputs(np.eye(3)[CLASSES.encode(tiles["target"])])
    table = prediction_table(tiles, tiles.index.to_numpy(), outputs, CLASSES, "m", "specimen")
    accuracy = score(table, CLASSES).query("metric == 'accuracy'")
    assert accuracy[["unit", "value", "n", "n_groups"]].to_numpy().tolist() == [
        ["specimen", 1, 6, 6],
        ["micrograph", 1, 24, 6],
        ["tile", 1, 48, 6],
    ]
