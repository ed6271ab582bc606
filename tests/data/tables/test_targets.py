import pytest

from texture_lightning.errors import InputError

TWELVE = list(range(1, 13))


@pytest.mark.parametrize(
    ("header", "cells", "values", "name", "unit"),
    [
        ("hardness", [410, 220], [410, 220], "hardness", ""),
        ("Hardness (HV10)", [200, 230, 260, "n/a"], [200, 230, 260], "Hardness", "HV10"),
        ("hardness_HRC", [20, "-", 30, "NA"], [20, 30], "hardness", "HRC"),
        ("HV", [200, 230], [200, 230], "HV", "HV"),
        ("GrainSize", TWELVE, TWELVE, "GrainSize", ""),
        ("y", ["207HV", "230 HV", "250"], [207, 230, 250], "y", "HV"),
        ("y", ["HRC 40", "HRC 45"], [40, 45], "y", "HRC"),
        ("ferrite", ["35%", "7,5 %"], [35, 7.5], "ferrite", "%"),
        ("label", [0.5, 2], [0.5, 2], "label", ""),
        ("y", [f"{n} h" for n in TWELVE], TWELVE, "y", "h"),
    ],
)
def test_numbers(read_columns, header, cells, values, name, unit):
    manifest = read_columns({header: cells}, target=header)
    assert manifest["target"].tolist() == values
    assert (manifest.attrs["target_name"], manifest.attrs["target_unit"]) == (name, unit)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Steel grade", ["1018", "1045", "4140"]),
        ("Label", ["410", "220"]),
        ("grade", ["2", "1", "3"]),
        ("cracked", ["0", "1"]),
        ("y", ["007", "120"]),
        ("y", ["1018", "4140", "316L"]),
        ("y", ["304L", "316L"]),
        ("time", ["90 min", "3 h", "8 h"]),
        ("label", ["+", "-", "NA"]),
    ],
)
def test_classes(read_columns, header, cells):
    assert read_columns({header: cells}, target=header)["target"].tolist() == cells


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("target", [1018, 1045, 4140]),
        ("G", TWELVE),
        ("rating", [1, 2, 3]),
        ("grain size class", [5, 6, 7]),
        ("steel", [1.4301, 1.4404]),
    ],
)
def test_either_is_asked_about(read_columns, header, cells):
    with pytest.raises(InputError, match=r"--data.target_type class.*--data.target_type number"):
        read_columns({header: cells}, target=header)
    for target_type, expected in (("number", cells), ("class", list(map(str, cells)))):
        manifest = read_columns({header: [*cells, "n/a"]}, target=header, target_type=target_type)
        assert manifest["target"].tolist() == expected


@pytest.mark.parametrize("stray", ["broke", ">500", "200-230"])
def test_a_remark_among_numbers_is_no_class(read_columns, stray):
    with pytest.raises(InputError, match="needs a number, in row 5"):
        read_columns({"y": [200, 230, 260, stray]}, target="y")


def test_units_are_not_mixed(read_columns):
    with pytest.raises(InputError, match=r"several units.*400 HV.*40 HRC"):
        read_columns({"y": ["400 HV", "410 HV", "40 HRC"]}, target="y")
