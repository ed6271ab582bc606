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
    touch(tmp_path, "a10.TIF", "a2.png", "deep/er/b.JpG", "scan.czi", *clutter)
    assert [file.name for file in find_images(tmp_path)] == ["a2.png", "a10.TIF", "b.JpG"]
    assert ": scan.czi." in caplog.text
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
        (["a/1.webp"], "no images.*a/1.webp.*TIFF"),
        (["1.png"], "no class folder.*--data.table"),
        (["train/1.png", "test/1.png"], "no class folder"),
        (["train/a/1.png", "extra/a/1.png"], "train folder beside extra"),
        (["val/a/1.png", "test/a/1.png"], "none in a train folder"),
    ],
)
def test_bad_layouts(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        list_folder(touch(tmp_path / "data", *names))
