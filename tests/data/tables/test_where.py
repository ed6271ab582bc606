import logging

import pytest

from texture_lightning.errors import InputError

COLUMNS = {
    "Detector": ["SE", "se", "BSE", "InLens"],
    "mag": ["500x", "2 kX", "2000", ""],
    "etch": ["cut and etched", "0,5", "", ""],
}


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("detector=SE", "01"),
        ("detector == 'SE', inlens", "013"),
        ("detector!=SE", "23"),
        ("mag=2000x", "12"),
        ("detector=*SE and mag>=1000", "12"),
        ("etch=cut and etched and mag<1000", "0"),
        ("etch=0,5", "1"),
    ],
)
def test_rows_are_kept(read_columns, where, kept):
    manifest = read_columns(COLUMNS, labelled=False, where=where)
    assert manifest["path"].tolist() == [f"a/{number}.png" for number in kept]


def test_what_is_left_out_is_named(read_columns, caplog):
    caplog.set_level(logging.INFO, "texture_lightning")
    read_columns({"Detector": ["SE", "SE.", "BSE"]}, labelled=False, where="detector=SE")
    assert "Left out: Detector 'SE.', Detector 'BSE'." in caplog.text


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("SE", "Write a column"),
        ("lens=SE", "no column called 'lens'"),
        ("detector=ETD", "no 'ETD' in 'Detector', only 'BSE'"),
        ("detector>1", "needs a number"),
        ("mag>high", "needs a number after >"),
        ("mag>9000", "no row with"),
    ],
)
def test_bad_filters(read_columns, where, message):
    with pytest.raises(InputError, match=message):
        read_columns(COLUMNS, labelled=False, where=where)
