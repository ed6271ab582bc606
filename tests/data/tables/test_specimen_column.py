import logging

import pytest

from texture_lightning.errors import InputError

LABELS = {"label": "aaabbb"}


@pytest.mark.parametrize("header", ["Sample label", "sample_key", "Specimen No.", "Proben-Nr"])
def test_the_column_is_found_and_named(read_columns, caplog, header):
    caplog.set_level(logging.INFO, "texture_lightning")
    manifest = read_columns(LABELS | {"sample_id": range(6), header: "ppqrr?"})
    assert manifest["specimen"].tolist() == [*"ppqrr", ""]
    assert manifest.attrs["specimen_source"]["column"] == header
    assert f"3 specimens, from the column {header!r} of samples.csv: p, q, r." in caplog.text


def test_a_column_that_numbers_the_rows_counts_only_if_named(read_columns, caplog):
    columns = LABELS | {"sample_id": range(6), "Heat no": "112233"}
    assert set(read_columns(columns)["specimen"]) == {""}
    assert "--data.specimen_column 'sample_id'" in caplog.text
    assert "If 'Heat no' tells" in caplog.text
    assert read_columns(columns, specimen_column="sample_id")["specimen"].nunique() == 6


def test_columns_that_disagree_are_asked_about(read_columns):
    columns = LABELS | {"sample": "ppqrrs", "coupon": "pppqqq"}
    with pytest.raises(InputError, match=r"'sample', 'coupon'.*--data.specimen_column"):
        read_columns(columns)
    assert set(read_columns(columns, specimen_column="none")["specimen"]) == {""}


@pytest.mark.parametrize(("usual", "expected"), [("heat", "pppqqq"), ("gone", "ppqrrs")])
def test_prediction_prefers_the_column_of_training(read_columns, usual, expected):
    columns = {"specimen": "ppqrrs", "Heat": "pppqqq"}
    manifest = read_columns(columns, labelled=False, usual_specimen_column=usual)
    assert "".join(manifest["specimen"]) == expected


@pytest.mark.parametrize(("names", "count"), [("123123", 6), ("122124", 5), ("xyyxxy", 4)])
def test_names_that_start_anew_in_each_class(read_columns, names, count):
    columns = LABELS | {"specimen": names}
    with pytest.raises(InputError, match=r"--data.specimen_names per_class"):
        read_columns(columns)
    for labelled in (True, False):
        manifest = read_columns(columns, specimen_names="per_class", labelled=labelled)
        assert manifest["specimen"].nunique() == count


def test_a_specimen_may_show_two_classes(read_columns):
    assert read_columns(LABELS | {"specimen": "123345"})["specimen"].nunique() == 5
