import csv

import pandas as pd
import pytest

from texture_lightning.data.tables.write import write_csv


def written(frame, folder):
    write_csv(frame, folder / "out.csv")
    with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_never_opens_as_a_formula(tmp_path, dtype):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"]
    plain = ["geglüht", "a=b", "-5", 'a,"b"']
    frame = pd.DataFrame({"=name": pd.Series([*risky, *plain, None], dtype=dtype), "n": 1})
    before = frame.copy()
    cells = [row[0] for row in written(frame, tmp_path)]
    assert cells == [f"'{text}" for text in ["=name", *risky]] + plain + [""]
    pd.testing.assert_frame_equal(frame, before)


def test_numbers_stay_numbers_even_among_text(tmp_path):
    frame = pd.DataFrame({"value": [-1.5, -1e-9], "mixed": [-3, "=x"]}, index=[4, 4])
    assert written(frame, tmp_path) == [["value", "mixed"], ["-1.5", "-3"], ["-1e-09", "'=x"]]


@pytest.mark.parametrize(
    ("columns", "marked"),
    [({"a": ["\u03b1 fine"]}, True), ({"p_é": [1]}, True), ({"a": ["b"]}, False)],
)
def test_excel_is_told_of_utf_8_where_it_matters(tmp_path, columns, marked):
    write_csv(pd.DataFrame(columns), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf") == marked
    assert pd.read_csv(tmp_path / "out.csv").to_dict("list") == columns


def test_a_carriage_return_starts_no_new_row(tmp_path):
    assert written(pd.DataFrame({"a": ["x\r=1"]}), tmp_path) == [["a"], ["x\n=1"]]
