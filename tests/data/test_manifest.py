import pandas as pd

from texture_lightning.data.manifest import COLUMNS, class_names, make_manifest
from texture_lightning.data.names import merge_spellings


def test_rows_are_sorted_naturally_and_keep_their_values(tmp_path):
    files = [tmp_path / "data" / "i10.png", tmp_path / "data" / "i2.png", tmp_path / "far.png"]
    details = pd.DataFrame({"split": ["x", "y", "z"]}, index=[7, 5, 3])
    targets = pd.Series([10, 2, 0], index=details.index)
    manifest = make_manifest(files, tmp_path / "data", targets, details=details)
    assert list(manifest) == [*COLUMNS, "split (table)"]
    assert manifest["path"].tolist() == [files[2].as_posix(), "i2.png", "i10.png"]
    assert manifest["target"].tolist() == [0, 2, 10]
    assert manifest["target"].dtype == "float64"
    assert manifest["split (table)"].tolist() == ["z", "y", "x"]
    assert isinstance(manifest.index, pd.RangeIndex)
    assert class_names(manifest) == []


def test_class_names_are_in_natural_order(tmp_path):
    targets = ["24 h", "3 h", "b", "3 h", "A"]
    manifest = make_manifest([tmp_path / f"{n}.png" for n in range(5)], tmp_path, targets)
    assert class_names(manifest) == ["3 h", "24 h", "A", "b"]


def test_spellings_merge_into_the_commonest(caplog):
    names = ["As Cast", "as cast", "as  cast ", "ascast", "1 12", "11 2"]
    assert merge_spellings(names, "classes") == ["as cast"] * 4 + ["1 12", "11 2"]
    assert "'As Cast' as 'as cast'" in caplog.text
