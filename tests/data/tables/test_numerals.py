import numpy as np
import pandas as pd
import pytest

from texture_lightning.data.tables.numerals import AmbiguousNumberError, parse_numbers


@pytest.mark.parametrize(
    ("decimal", "thousands"), [(".", ""), (".", ","), (".", "'"), (",", "."), (",", "\u00a0")]
)
@pytest.mark.parametrize("usual_mark", ".,")
def test_formatted_numbers_read_back(decimal, thousands, usual_mark):
    random = np.random.default_rng(0)
    values = (random.normal(size=100) * 10.0 ** random.integers(0, 8, 100)).round(2)
    marks = str.maketrans({".": decimal, ",": thousands})
    texts = pd.Series([f"{value:,.2f}".translate(marks) for value in values])
    np.testing.assert_array_equal(parse_numbers(texts, usual_mark), values)


@pytest.mark.parametrize(
    ("texts", "usual_mark", "values"),
    [
        (["1.250"], ".", [1.25]),
        (["1,250"], ",", [1.25]),
        (["1,250", "0,5"], ".", [1.25, 0.5]),
        (["1,250", "0.5"], ".", [1250, 0.5]),
        (["\u22122", "1,5E-3", "\uff11\uff0e\uff15"], ",", [-2, 0.0015, 1.5]),
        (["", "inf", "1e999", "1_0", "1.2.3", "."], ".", [np.nan] * 6),
    ],
)
def test_known_values(texts, usual_mark, values):
    np.testing.assert_array_equal(parse_numbers(pd.Series(texts), usual_mark), values)


@pytest.mark.parametrize(
    ("texts", "usual_mark"), [(["1,250", "7"], "."), (["1.250", "7"], ","), (["1.250", "0,5"], ".")]
)
def test_ambiguous_cells_are_not_guessed(texts, usual_mark):
    with pytest.raises(AmbiguousNumberError) as caught:
        parse_numbers(pd.Series(texts), usual_mark)
    assert caught.value.rows == [0]
