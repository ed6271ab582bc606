import logging

import pytest

from tests.generated import write_folder
from texture_lightning.data.datasets.folder import find_images, list_folder
from texture_lightning.errors import InputError


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def test_clutter_is_skipped_and_other_image_formats_are_reported(tmp_path, caplog):
    clutter = ["._a.tif", ".DS_Store", "Thumbs.db", "a.hdr", ".git/x.png", "__MACOSX/a.png"]
    touch(tmp_path, "a10.TIF", "a2.png", "deep/er/b.JpG", "e.CZI", "scan.dm3", *clutter)
    assert [file.name for file in find_images(tmp_path)] == ["a2.png", "a10.TIF", "b.JpG", "e.CZI"]
    assert ": scan.dm3." in caplog.text
    assert find_images(tmp_path / "a2.png") == [tmp_path / "a2.png"]


@pytest.mark.parametrize(("specimens", "rows", "distinct"), [(0, 4, 1), (3, 12, 6)])
def test_class_and_specimen_come_from_folders(tmp_path, specimens, rows, distinct):
    manifest = list_folder(write_folder(tmp_path, specimens=specimens))
    assert (len(manifest), manifest["specimen"].nunique()) == (rows, distinct)
    for row in manifest.itertuples():
        assert (tmp_path / row.path).parent == tmp_path / row.target / row.specimen
        assert (row.file, row.split) == (str(tmp_path / row.path), "")


def test_ready_made_splits_with_uneven_spelling(tmp_path):
    touch(tmp_path, "Train/a/S 1/1.png", "Train/b/S 1/2.png", "validation/a /s1/3.png")
    manifest = list_folder(tmp_path)
    assert manifest["split"].tolist() == ["train", "train", "val"]
    assert manifest["target"].tolist() == ["a", "b", "a"]
    assert set(manifest["specimen"]) == {"S 1"}


def test_a_class_may_be_called_test_and_loose_images_are_reported(tmp_path, caplog):
    manifest = list_folder(touch(tmp_path, "control/1.png", "test/1.png", "overview.png"))
    assert manifest["target"].tolist() == ["control", "test"]
    assert "overview.png" in caplog.text


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "store/1.png", "data/a/2.png")
    (tmp_path / "data" / "b").symlink_to(tmp_path / "store")
    (tmp_path / "data" / "a" / "up").symlink_to(tmp_path / "data")
    assert list_folder(tmp_path / "data")["path"].tolist() == ["a/2.png", "b/1.png"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "doesn't exist.*--data.root"),
        (["a/1.gif"], "no images.*a/1.gif.*TIFF"),
        (["train/a/1.png", "extra/a/1.png"], "train folder beside extra"),
        (["val/a/1.png", "test/a/1.png"], "none in a train folder"),
        (["a/" * 70 + "1.png"], r"data.a has folders nested more than 64 deep"),
        (["a/500x/1.png", "a/S1/1.png"], "500x.*layout class/specimen.*class/skip/specimen"),
        (["SE/a/1.png", "BSE/a/1.png"], "BSE, SE.*layout skip/class/specimen"),
    ],
)
def test_bad_layouts(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        list_folder(touch(tmp_path / "data", *names))


@pytest.mark.parametrize(
    ("names", "layout", "column", "values"),
    [
        (["1.png", "2.png"], "auto", "specimen", ["", ""]),
        (["test/1.png", "train/1.png"], "auto", "split", ["test", "train"]),
        (["train/1.png", "train/2.png"], "auto", "specimen", ["", ""]),
        (["a/1.png", "b/1.png"], "specimen", "specimen", ["a", "b"]),
    ],
)
def test_a_tree_without_classes_has_no_labels(tmp_path, names, layout, column, values):
    listed = list_folder(touch(tmp_path / "data", *names), layout)
    assert (set(listed["target"]), list(listed[column])) == ({""}, values)


@pytest.mark.parametrize(
    ("folders", "layout", "specimens"),
    [
        (["a/500x", "a/2000X", "b/x500", "b/2.5 kx"], "class/skip", {""}),
        (["a/SE", "a/BSE 15kV", "b/InLens"], "class/skip", {""}),
        (["a/field 1", "a/field 2", "b/field 1"], "class/skip", {""}),
        (
            ["a/SE/500x/S1", "a/BSE/500x/S1", "b/SE/50x/S2"],
            "class/skip/skip/specimen",
            {"S1", "S2"},
        ),
        (["a/S1/500x", "a/S1/50x", "b/S2/50x"], "class/specimen", {"S1", "S2"}),
        (["a/S1_500x", "a/S1_2000x_SE", "b/S2_500x"], "class/specimen", {"S1", "S2"}),
        (["a/X52", "a/X65", "b/X70"], "class/specimen", {"X52", "X65", "X70"}),
        (["images/a/S1", "images/b/S2"], "skip/class/specimen", {"S1", "S2"}),
        (["a/train", "a/test", "b/train"], "class/split", {""}),
        (["training/a/S1", "Test set/b/S2"], "split/class/specimen", {"S1", "S2"}),
    ],
)
def test_only_specimens_are_taken_for_specimens(tmp_path, caplog, folders, layout, specimens):
    caplog.set_level(logging.INFO, "texture_lightning")
    manifest = list_folder(touch(tmp_path, *(f"{folder}/1.png" for folder in folders)))
    assert (set(manifest["target"]), set(manifest["specimen"])) == ({"a", "b"}, specimens)
    assert manifest.attrs["specimen_source"]["layout"] == layout
    assert f"read as {layout}/image" in caplog.text
    assert ", ".join(sorted(specimens)) in caplog.text


def test_other_names_for_splits(tmp_path):
    touch(tmp_path, "1_Training/a/1.png", "2_dev/a/1.png", "3_testing_data/a/1.png")
    assert list_folder(tmp_path)["split"].tolist() == ["train", "val", "test"]


def test_a_layout_settles_the_levels(tmp_path):
    touch(tmp_path, "SE/a/500x/1.png", "BSE/b/S1/1.png")
    manifest = list_folder(tmp_path, "split/skip/class/specimen")
    assert manifest[["target", "specimen"]].to_numpy().tolist() == [["b", "S1"], ["a", "500x"]]
    for layout in ("specimen/specimen", "class/class", "class/sample"):
        with pytest.raises(InputError, match=r"--data.layout is"):
            list_folder(tmp_path, layout)


def test_specimens_numbered_in_each_class_are_asked_about(tmp_path):
    touch(tmp_path, *(f"{kind}/{number}/1.png" for kind in "abcd" for number in "123"))
    with pytest.raises(InputError, match=r"12 specimens or 3.*per_class.*layout class/skip"):
        list_folder(tmp_path)
    assert list_folder(tmp_path, specimen_names="per_class")["specimen"].nunique() == 12
    assert list_folder(tmp_path, specimen_names="shared")["specimen"].nunique() == 3
    assert set(list_folder(tmp_path, "class/skip")["specimen"]) == {""}
