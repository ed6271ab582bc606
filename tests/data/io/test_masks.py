import numpy as np
import pytest
from PIL import Image

from tests.data.scenes import lettered_bar, texture
from tests.generated import write_folder
from texture_lightning.data.datasets.folder import list_folder
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.masks import excluded_pixels, read_mask, with_exclusions
from texture_lightning.data.manifest import make_manifest
from texture_lightning.data.preparation import Preparation
from texture_lightning.errors import InputError

LEFT_HALF = np.tile(np.arange(320) < 160, (240, 1))


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def test_masks_match_by_path_or_by_a_name_that_is_unique(tmp_path):
    names = ["a/1.tif", "b/1.tif", "b/2.tif", "b/3.tif"]
    listing = make_manifest([tmp_path / "data" / name for name in names], tmp_path / "data", "")
    masks = [save(tmp_path / "masks" / name, LEFT_HALF) for name in ("b/1.png", "2.bmp")]
    found = with_exclusions(listing, tmp_path / "masks")["exclude"]
    assert list(found) == ["", *map(str, masks), ""]
    save(tmp_path / "masks" / "1.png", LEFT_HALF)
    with pytest.raises(InputError, match="same subfolders"):
        with_exclusions(listing, tmp_path / "masks")


def test_a_mask_folder_in_the_root_is_no_class_and_must_match_something(tmp_path):
    write_folder(tmp_path, specimens=0)
    save(tmp_path / "masks" / "other.png", LEFT_HALF)
    with pytest.raises(InputError, match=r"No mask in .* other\.png"):
        with_exclusions(list_folder(tmp_path), tmp_path / "masks")
    save(tmp_path / "masks" / "class0" / "image0.png", LEFT_HALF)
    listing = list_folder(tmp_path, without=[tmp_path / "masks"])
    assert set(with_exclusions(listing, tmp_path / "masks")["target"]) == {"class0", "class1"}


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("bits.png", LEFT_HALF),
        ("ones.tif", LEFT_HALF.astype(np.uint16)),
        ("lossy.jpg", LEFT_HALF * np.uint8(255)),
        (
            "opaque.png",
            np.where(LEFT_HALF[..., None], np.uint8([9, 0, 0, 255]), np.uint8([0, 0, 0, 255])),
        ),
        ("layer.png", LEFT_HALF[..., None] * np.uint8([0, 0, 0, 255])),
    ],
)
def test_masks_as_programs_save_them(tmp_path, name, pixels):
    assert np.array_equal(
        excluded_pixels(save(tmp_path / name, pixels), (240, 320), 0, ""), LEFT_HALF
    )


def test_palette_indices_are_read_as_they_are(tmp_path):
    image = Image.fromarray(LEFT_HALF * np.uint8(2))
    image.putpalette([9, 9, 9, 0, 0, 0, 200, 0, 0])
    image.save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png"), 2 * LEFT_HALF)


def test_a_mask_has_the_size_with_or_without_the_data_bar(tmp_path):
    file = save(tmp_path / "a.png", np.vstack([texture(0), lettered_bar(320)]))

    def read(rows):
        save(tmp_path / "masks" / "a.png", np.resize(LEFT_HALF, (rows, 320)))
        listing = with_exclusions(make_manifest([file], tmp_path, ""), tmp_path / "masks")
        return ImageSet.read(listing, Preparation()).valid(0)

    assert np.array_equal(read(240), ~LEFT_HALF)
    assert np.array_equal(read(276), ~LEFT_HALF)
    with pytest.raises(InputError, match="320x100, but the micrograph is 320x240, or 320x276"):
        read(100)
