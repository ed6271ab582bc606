import numpy as np
import pandas as pd
import pytest

from texture_lightning.data.task import Task
from texture_lightning.evaluation.label_errors import label_doubts
from texture_lightning.evaluation.similarity import isolation, nearest, texture_groups, unit_vectors


def clusters(seed, sizes=(50, 30, 20)):
    random, kinds = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    features = np.eye(16)[kinds] + random.normal(0, 0.1, (len(kinds), 16))
    return unit_vectors(features, features.mean(axis=0), np.ones(16)), kinds


def rows_with(targets):
    numbers = np.arange(len(targets))
    return pd.DataFrame(
        {"target": targets, "specimen": (numbers // 2).astype(str), "field": numbers}
    )


@pytest.mark.parametrize("seed", range(2))
def test_groups_are_found_and_numbered_by_size(seed):
    points, kinds = clusters(seed)
    np.testing.assert_array_equal(texture_groups(points)[0], kinds + 1)


def test_each_row_is_its_own_nearest():
    points, _ = clusters(0, (300, 300))
    rows, distances = nearest(points, points, 3)
    np.testing.assert_array_equal(rows[:, 0], np.arange(600))
    assert (np.diff(distances) >= 0).all()


def test_views_of_an_outlier_do_not_hide_it():
    points = np.r_[clusters(0)[0], np.eye(16)[[9] * 5]]
    assert set(isolation(points, np.arange(105).clip(max=100)).argsort()[-5:]) == {*range(100, 105)}


def test_a_wholly_mislabelled_specimen_is_doubted():
    points, kinds = clusters(0)
    kinds[:2] = 1
    doubts = label_doubts(points, rows_with(kinds.astype(str)), Task(("0", "1", "2")))
    assert doubts[doubts["label_doubt"] > 1]["suggested_label"].to_dict() == {0: "0", 1: "0"}


def test_a_wrong_number_is_doubted_most():
    points, kinds = clusters(0)
    values = 200.0 + 100 * kinds
    values[5] = 400
    assert label_doubts(points, rows_with(values), Task())["label_doubt"].idxmax() == 5


def test_labels_that_ignore_the_texture_are_not_judged():
    labels = np.random.default_rng(0).choice(["a", "b"], 600)
    assert label_doubts(clusters(0, (300, 300))[0], rows_with(labels), Task(("a", "b"))) is None
