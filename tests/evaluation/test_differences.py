import numpy as np
import pandas as pd
import pytest

from texture_lightning.data.task import Task
from texture_lightning.datamodules import Folder
from texture_lightning.evaluation.differences import MEASUREMENTS, measure_fields, p_values

CLASSES = Task(("a", "b"))


def medians(units, targets, values):
    return pd.DataFrame({"unit": units, "target": targets} | dict.fromkeys(MEASUREMENTS, values))


@pytest.mark.parametrize(("each", "exact"), [(2, 2 / 6), (3, 2 / 20), (5, 2 / 252)])
def test_a_clean_difference_is_worth_what_its_specimens_are(each, exact):
    rows = medians(range(2 * each), np.repeat(["a", "b"], each), np.arange(2.0 * each))
    assert p_values(rows, CLASSES)["size"] == pytest.approx(exact, rel=0.25)


def test_a_specimen_counts_once_however_many_targets_it_has():
    rows = medians(np.arange(60) // 20, np.arange(60.0), np.arange(60.0))
    assert p_values(rows, Task())["size"] == pytest.approx(1 / 3, rel=0.1)
    rows = medians(np.arange(8) // 2, list("ababcdcd"), np.arange(8) // 2)
    assert p_values(rows, Task(tuple("abcd")))["size"] == pytest.approx(1 / 3, rel=0.1)


def test_luck_is_rarely_called_a_difference():
    rng, found = np.random.default_rng(0), []
    for _ in range(60):
        rows = medians(range(12), list("ab") * 6, 0.0)
        rows[MEASUREMENTS] = rng.normal(size=(12, 4))
        found.append(p_values(rows, CLASSES).min() < 0.05)
    assert np.mean(found) < 0.12


def test_lengths_follow_the_pixel_size(folder):
    plain, scaled = (
        measure_fields(Folder(root=folder, pixel_size=size, find_overlaps=False).tiles()[0])
        for size in (None, 0.5)
    )
    assert (plain.in_micrometres, scaled.in_micrometres, len(scaled.medians)) == (False, True, 6)
    np.testing.assert_allclose(
        scaled.medians[MEASUREMENTS], plain.medians[MEASUREMENTS] * [0.5, 0.5, 1, 1]
    )
    sizes = plain.medians.groupby("target")["size"]
    assert sizes.max()["class0"] < sizes.min()["class1"]
