import logging

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.generated import write_masked
from texture_lightning.data.labelled_views import EXCLUDED, UNLABELLED
from texture_lightning.data.pixel_labels import class_mask
from texture_lightning.datamodules import Folder
from texture_lightning.errors import InputError

COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 128, 255]], np.uint8)
BY_COLOUR = 'value,name\n#FF0000,smooth\n"0,128,255",rough\n'


@pytest.fixture
def root(tmp_path):
    return write_masked(tmp_path, specimens=2, images=1)


def data(root, **options):
    return Folder(root=root / "images", masks=root / "masks", find_overlaps=False, **options)


def resave(root, save):
    """Save every mask anew with its top rows unlabelled, and return the first one's classes."""
    masks = {path: np.array(Image.open(path)) for path in sorted((root / "masks").glob("*.png"))}
    for path, mask in masks.items():
        path.unlink()
        mask[:9] = 0
        save(mask, path)
    return next(iter(masks.values())).astype(int) - 1


def as_palette(mask, path):
    image = Image.fromarray(mask)
    image.putpalette(COLOURS.tobytes())
    image.save(path)


def as_layer(mask, path):
    # What shows through a transparent pixel is no label.
    Image.fromarray(np.dstack([COLOURS[mask.clip(1)], 255 * mask.clip(0, 1)])).save(path)


def as_tiff(change, **options):
    return lambda mask, path: tifffile.imwrite(path.with_suffix(".tif"), change(mask), **options)


PLANAR = {"photometric": "rgb", "planarconfig": "separate"}
FORMS = {
    "palette": (as_palette, None),
    "grey as RGB": (lambda mask, path: Image.fromarray(mask).convert("RGB").save(path), None),
    "int32": (as_tiff(np.int32), None),
    "float": (as_tiff(np.float32), None),
    "extra axes": (as_tiff(lambda mask: mask[None, :, :, None]), None),
    "16 bits": (as_tiff(lambda m: 300 * np.uint16(m)), "Name;Value\nsmooth;300\nrough;600"),
    "RGB": (lambda mask, path: Image.fromarray(COLOURS[mask]).save(path), BY_COLOUR),
    "planar": (as_tiff(lambda mask: np.moveaxis(COLOURS[mask], 2, 0), **PLANAR), BY_COLOUR),
    "palette by colour": (as_palette, BY_COLOUR),
    "transparent": (as_layer, BY_COLOUR),
}


@pytest.mark.parametrize(("save", "legend"), FORMS.values(), ids=FORMS)
def test_every_form_of_a_mask_gives_the_same_labels(root, save, legend):
    expected = resave(root, save)
    if legend:
        (root / "masks" / "classes.csv").write_text(legend)
    images, task = data(root).tiles()
    assert task.class_names == ("smooth", "rough")
    np.testing.assert_array_equal(class_mask(images, 0), expected)


@pytest.mark.parametrize("rows", [64, 54])
def test_a_mask_may_have_the_rows_of_the_data_bar(root, rows):
    expected = resave(root, lambda mask, path: Image.fromarray(mask[:rows]).save(path))
    np.testing.assert_array_equal(class_mask(data(root, data_bar=10).tiles()[0], 0), expected[:54])


def test_labels_follow_resampling_and_exclusion(root):
    expected = resave(root, as_palette).repeat(2, 0).repeat(2, 1)
    (root / "skip").mkdir()
    Image.fromarray(np.tile(np.arange(80) >= 60, (64, 1))).save(root / "skip" / "s0_0.png")
    images, _ = data(root, exclude=root / "skip", pixel_size=1, resample_to=0.5).tiles()
    expected[:, 120:] = EXCLUDED
    np.testing.assert_array_equal(class_mask(images, 0), expected)


def test_zero_is_a_class_only_if_it_is_named(root):
    expected = resave(root, as_palette)
    (root / "masks" / "classes.csv").write_text("value,name\n1,smooth\n2,rough\n0,pore\n")
    assert ((class_mask(data(root).tiles()[0], 0) == 2) == (expected == UNLABELLED)).all()
    (root / "masks" / "classes.csv").unlink()
    with pytest.raises(InputError, match=r"s0_0.png holds the value 0, .* Write .*classes.csv"):
        data(root).tiles()


def test_without_zero_or_a_legend_the_values_are_the_classes(root):
    (root / "masks" / "classes.csv").unlink()
    assert data(root).tiles()[1].class_names == ("1", "2")


def test_an_unnamed_value_is_unlabelled_and_reported(root, caplog):
    resave(root, lambda mask, path: Image.fromarray(np.where(mask, mask, 7)).save(path))
    with caplog.at_level(logging.WARNING):
        assert (class_mask(data(root).tiles()[0], 0)[:9] == UNLABELLED).all()
    assert "the values 7 as unlabelled" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s0_0.png", np.ones((30, 80), np.uint8), "s0_0.png is 80x30, but the micrograph is 80x64"),
        ("lost.png", np.ones((64, 80), np.uint8), "masks with no micrograph in .*: lost.png"),
        ("s0_0.tif", np.full((64, 80), 0.5, np.float32), "not probabilities"),
        ("s0_0.jpg", np.ones((64, 80), np.uint8), "is a JPEG"),
        (
            "classes.csv",
            "value,name\n1,a\n2,b\n3,c",
            r"names c \(3\), but the masks hold only 1, 2",
        ),
        ("classes.csv", "value,name\n1,a\n1,b", "a value more than once"),
        ("classes.csv", "value,name\n1,a\nred,b", "values that no mask can hold"),
        ("classes.csv", "value,name\n1,a", "have 1 of the 2 to"),
    ],
)
def test_a_faulty_mask_gets_one_message(root, name, content, message):
    if name.startswith("s0_0"):
        (root / "masks" / "s0_0.png").unlink()
    path = root / "masks" / name
    path.write_text(content) if isinstance(content, str) else Image.fromarray(content).save(path)
    with pytest.raises(InputError, match=message):
        data(root).tiles()


def test_a_table_needs_no_target_and_may_pass_over_masks(tmp_path):
    root = write_masked(tmp_path, specimens=3, images=1)
    (root / "list.csv").write_text("path,specimen\ns1_0.png,a\n")
    images, _ = Folder(table=root / "list.csv", masks=root / "masks").tiles()
    assert list(images.manifest["specimen"]) == ["a"]


def test_folders_are_specimens_and_images_without_a_mask_are_passed_over(tmp_path):
    root = write_masked(tmp_path, specimens=3, images=1)
    (root / "masks" / "s1_0.png").unlink()
    for top in root, root / "images":
        assert list(Folder(root=top, masks=root / "masks").listing()["specimen"]) == ["s0", "s2"]


def test_training_holds_every_class_and_no_test_specimen(tmp_path):
    root = write_masked(tmp_path, specimens=6, images=1)
    (root / "masks" / "classes.csv").write_text("value,name\n1,smooth\n2,rough\n3,rare\n")
    for name in "s2_0.png", "s4_0.png":
        Image.fromarray(np.full((64, 80), 3, np.uint8)).save(root / "masks" / name)
    for seed in range(8):
        found = data(root, seed=seed).data
        train, test = (found.images.table.iloc[found.split.ids(p)] for p in ("train", "test"))
        assert set(train["target"].explode()) == {"smooth", "rough", "rare"}
        assert (found.split.test_level, len(test) > 0) == ("specimen", True)
        assert set(train["specimen"]).isdisjoint(test["specimen"])
