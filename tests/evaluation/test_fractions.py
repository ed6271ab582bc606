import numpy as np
import pytest
from scipy.stats import t

from texture_lightning.evaluation.fractions import fraction_errors, specimen_fractions


def first_class(shares, errors=None, areas=1):
    counts = np.column_stack([shares, 1 - np.asarray(shares)]) * np.reshape(areas, (-1, 1))
    errors = None if errors is None else np.column_stack([errors, np.negative(errors)])
    return specimen_fractions(counts, errors)[0]


def coverage(truth, scatter, bias, error, fields, held_out, with_errors=True, trials=1000):
    """Fields vary about the truth, and the model errs by a bias, by specimen and by field."""
    rng, size = np.random.default_rng(0), truth * (1 - truth) / scatter**2 - 1
    hits = 0
    for _ in range(trials):
        shares = rng.beta(truth * size, (1 - truth) * size, fields)
        mapped = shares + rng.normal(bias, error) + rng.normal(0, error / 2, fields)
        errors = rng.normal(bias, error, held_out) + rng.normal(0, error / 8**0.5, held_out)
        areas = rng.uniform(0.5, 1, fields)
        low, high = first_class(mapped.clip(0, 1), errors if with_errors else None, areas).interval
        hits += low <= truth <= high
    return hits / trials


@pytest.mark.parametrize(
    ("truth", "scatter", "bias", "error", "fields", "held_out"),
    [
        (0.3, 0.08, 0, 0.001, 3, 10),
        (0.3, 0.01, 0, 0.03, 30, 3),
        (0.3, 0.05, 0, 0.02, 5, 12),
        (0.6, 0.05, 0.02, 0.02, 20, 6),
        (0.03, 0.02, 0, 0.005, 5, 12),
    ],
)
def test_intervals_cover_the_truth(truth, scatter, bias, error, fields, held_out):
    assert 0.935 <= coverage(truth, scatter, bias, error, fields, held_out) <= 0.995


def test_a_rare_class_in_patches_is_nearly_covered():
    # Its fields scatter by more than its mean, and a symmetric interval covers only 88%.
    assert coverage(0.03, 0.04, 0, 0.005, 5, 12) > 0.92


def test_the_fields_alone_would_not_cover_it():
    assert coverage(0.3, 0.01, 0, 0.03, 30, 3, with_errors=False, trials=200) < 0.5


def test_without_model_errors_it_is_students_interval_stretched_away_from_zero():
    fraction = first_class([0.2, 0.3, 0.4])
    margin = 4.3027 * 0.1 / 3**0.5
    assert fraction.field_margin == pytest.approx(margin, abs=1e-4)
    assert fraction.interval == pytest.approx((0.3 - margin, 0.5831), abs=1e-3)
    assert "wasn't measured" in fraction.advice()


def test_more_fields_is_the_least_that_reaches_the_accuracy():
    fraction = first_class([0.2, 0.3, 0.4], [0.01, -0.01] * 5)
    more = fraction.more_fields(0.1)
    fields = 3 + np.array([more - 1, more])
    widths = np.hypot(t.ppf(0.975, fields - 1) * 0.1 / fields**0.5, t.ppf(0.975, 10) * 0.01)
    assert widths[0] > 0.03 >= widths[1]
    assert f"About {more} more fields" in fraction.advice(0.1)
    assert fraction.more_fields(0.9) == 0


def test_no_number_of_fields_makes_up_for_the_model():
    fraction = first_class([0.2, 0.3, 0.4], [0.02, -0.02] * 5)
    assert fraction.more_fields(0.1) == np.inf
    assert "the model's own error is 4.5 points" in fraction.advice(0.1)


def test_one_field_gives_no_interval_and_empty_fields_do_not_count():
    fraction = specimen_fractions([[1, 3], [0, 0]])[0]
    assert fraction.value == 0.25
    assert np.isnan([*fraction.interval, fraction.more_fields()]).all()
    assert np.isnan(specimen_fractions([[0, 0]])[1].value)


def test_fields_weigh_as_their_areas_and_an_absent_class_stays_at_zero():
    present, _, absent = specimen_fractions([[30, 60, 0], [10, 0, 0]])
    assert present.value == pytest.approx(0.4)
    assert absent.interval == (0, 0)
    assert absent.more_fields() == 0


def test_errors_are_pooled_by_specimen():
    confusions = [[[4, 1], [0, 5]], [[5, 0], [3, 2]], [[5, 0], [0, 5]], [[0, 0], [0, 0]]]
    errors = fraction_errors(confusions, ["a", "b", "a", "c"])
    assert errors == pytest.approx(np.array([[-0.05, 0.05], [0.3, -0.3]]))
