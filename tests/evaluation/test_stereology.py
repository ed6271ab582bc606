import tracemalloc

import numpy as np
import pandas as pd
import pytest

from texture_lightning.data.io import bit_depth
from texture_lightning.evaluation.stereology import measure_constituents

RADIUS = 12


def discs(rng, side=200):
    """A randomly placed window on a lattice of discs, so that its edges cut some."""
    rows, columns = np.indices((side, side)) + rng.uniform(0, 37, (2, 1, 1))
    return (np.hypot(rows % 37 - 18, columns % 37 - 18) < RADIUS).astype(np.uint8)


@pytest.mark.parametrize("masked", [False, True])
def test_cut_discs_measure_as_whole_ones(masked):
    rng = np.random.default_rng(0)
    valid = np.hypot(*(np.indices((200, 200)) - 100)) < 95 if masked else None
    found = pd.DataFrame(measure_constituents(discs(rng), 2, valid).loc[1] for _ in range(20))
    assert found.mean_intercept.mean() == pytest.approx(np.pi * RADIUS / 2, rel=0.02)
    assert found.median_region_diameter.mean() == pytest.approx(2 * RADIUS, rel=0.02)


@pytest.mark.parametrize("angle", [0, 0.4, np.pi / 4, 2])
def test_lamellae_have_one_intercept_at_any_angle_and_no_region_size(angle):
    rows, columns = np.indices((300, 300))
    classes = ((rows * np.cos(angle) + columns * np.sin(angle) + 5) % 30 < 10).astype(np.uint8)
    table = measure_constituents(classes, 2)
    assert list(table.mean_intercept) == pytest.approx([10 * np.pi, 5 * np.pi], rel=0.06)
    assert table[["median_region_diameter"]].isna().all(axis=None)


def test_specks_do_not_change_the_size_of_regions():
    classes = discs(np.random.default_rng(3))
    classes[::9, ::9] = 1
    diameter = measure_constituents(classes, 2).median_region_diameter[1]
    assert diameter == pytest.approx(2 * RADIUS, rel=0.02)


def test_what_is_not_valid_is_as_if_cropped():
    classes, valid = discs(np.random.default_rng(1)), np.ones((200, 200), bool)
    classes[150:], valid[150:] = 255, False
    pd.testing.assert_frame_equal(
        measure_constituents(classes, 2, valid), measure_constituents(classes[:150], 2)
    )


def test_lengths_and_areas_follow_the_pixel_size():
    classes = discs(np.random.default_rng(3))
    plain, scaled = (measure_constituents(classes, 2, None, size).loc[1] for size in (np.nan, 0.5))
    assert (plain.unit, scaled.unit) == ("px", "um")
    ratios = scaled.drop("unit") / plain.drop("unit")
    assert list(ratios) == pytest.approx([0.25, 0.5, 0.5, 1])


def test_a_class_that_is_absent_or_everywhere_has_no_size():
    table = measure_constituents(np.zeros((1, 9), np.uint8), 2)
    assert list(table.area) == [9, 0]
    assert table[["mean_intercept", "median_region_diameter"]].isna().all(axis=None)


def test_bands_change_nothing_and_bound_the_memory(monkeypatch):
    classes = np.random.default_rng(3).integers(6, size=(600, 600), dtype=np.uint8)
    whole = measure_constituents(classes, 6)
    monkeypatch.setattr(bit_depth, "_STRIP_SAMPLES", 20_000)
    tracemalloc.start()
    banded = measure_constituents(classes, 6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pd.testing.assert_frame_equal(banded, whole)
    assert peak < 12 * classes.size
