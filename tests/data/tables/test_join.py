import pytest

from texture_lightning.data.tables.manifest import list_table
from texture_lightning.errors import InputError

SHEET = "Hardness log\n\nSample,HV\nS1,200\nS10,300\nS1-B,400\nbar 7,500\n2,600\n"


@pytest.fixture
def join(tmp_path):
    def join(files, text=SHEET, **options):
        for name in files:
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name).touch()
        (tmp_path / "sheet.csv").write_text(text)
        return list_table(tmp_path / "sheet.csv", target="hv", **options).set_index("path")

    return join


def test_images_join_by_folder_or_by_the_start_of_their_name(join, caplog):
    hardness = {"S1_500x.tif": 200, "s10_01.tif": 300, "S1-B_01.tif": 400, "Bar_7 a.png": 500}
    hardness |= {"002_a.tif": 600, "day/S10/SE/2.tif": 300, "S1 etched/S1_a.tif": 200}
    manifest = join([*hardness, "S11_01.tif", "2.5_a.tif"])
    assert manifest["target"].to_dict() == hardness
    assert set(manifest["specimen"]) == {"S1", "S10", "S1-B", "bar 7", "2"}
    assert "2.5_a.tif, S11_01.tif" in caplog.text


def test_a_row_that_is_left_out_keeps_its_images_from_others(join, caplog):
    manifest = join(["S1_a.tif", "S1-B_a.tif", "S1-B_b.tif"], SHEET.replace("400", ""))
    assert list(manifest.index) == ["S1_a.tif"]
    assert "no 'HV' in row 6." in caplog.text


def test_prediction_joins_and_filters_too(join):
    manifest = join(["S1_SE.tif", "S1_BSE.tif"], labelled=False, where="path=*_SE*")
    assert manifest["specimen"].to_dict() == {"S1_SE.tif": "S1"}


def test_folder_and_name_may_disagree(join):
    with pytest.raises(InputError, match=r"rows 4 \('S1'\), 5 \('S10'\).*--data.join_by"):
        join(["S1/S10_a.tif"])
    assert [join([], join_by=by)["target"].item() for by in ("folder", "name")] == [200, 300]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("S1_a.tif", SHEET + "s1,210", "rows that differ, in rows 4 .*, 9"),
        ("other.tif", SHEET, "start no folder or file name"),
        ("S1_B.tif", SHEET, "several specimens"),
        ("S1_a.tif", "Bild,Sample,HV\nS1_a.tif,S1,200", "--data.path_column 'Bild'"),
    ],
)
def test_sheets_that_do_not_fit(join, file, text, message):
    with pytest.raises(InputError, match=message):
        join([file], text)
