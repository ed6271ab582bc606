import struct
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from tests.data.io.reading import listing, micrograph_from_array, pixels_of, training_set
from tests.data.scenes import texture
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io import survey
from texture_lightning.data.io.options import ReadOptions
from texture_lightning.data.io.reader import read_micrograph
from texture_lightning.data.manifest import array_manifest
from texture_lightning.descriptors.tiles import as_stacks

GREY = texture(0)
DARK = GREY // 5
FINE = np.random.default_rng(0).integers(0, 16, GREY.shape, np.uint16)


def twelve_bit(pixels):
    return pixels.astype(np.uint16) * 16 + FINE


def read(array):
    return micrograph_from_array(array).pixels


@pytest.mark.parametrize(
    ("array", "stray"),
    [
        (twelve_bit(GREY), 65_535),
        (twelve_bit(GREY), 40_000),
        (DARK * np.uint16(257), 12_345),
        (GREY / 255, -0.5),
        (GREY / 255, 1e38),
        (twelve_bit(GREY) - 3000.0, 1e9),
        (twelve_bit(GREY) // 64 + 20_000, 0),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_stray_pixels_change_no_other_pixel(array, stray, seed):
    is_stray = np.random.default_rng(seed).random(array.shape) < 1e-4
    spoilt = array.copy()
    spoilt[is_stray] = stray
    assert is_stray.any()
    assert_array_equal(read(spoilt)[~is_stray], read(array)[~is_stray])


def test_a_dim_image_keeps_its_contrast():
    dim = twelve_bit(GREY) // 32 + 3000
    assert read(dim).std() > GREY.std() / 2


@pytest.mark.parametrize(
    "options",
    [
        {"extratags": [(281, "H", 1, 4095, True)]},
        {"ome": True, "metadata": {"SignificantBits": 12}},
    ],
)
@pytest.mark.parametrize("shift", [0, 4])
def test_a_stated_depth_is_used_at_either_end_of_the_container(tmp_path, options, shift):
    tifffile.imwrite(tmp_path / "a.tif", twelve_bit(DARK) << shift, **options)
    assert_array_equal(read_micrograph(tmp_path / "a.tif").pixels, DARK)


def test_a_packed_12_bit_tiff_states_its_depth(tmp_path):
    bits = np.unpackbits(twelve_bit(DARK).astype(">u2").view(np.uint8)).reshape(-1, 16)
    tifffile.imwrite(tmp_path / "a.tif", np.packbits(bits[:, 4:]).reshape(240, -1), metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages.first.tags["BitsPerSample"].overwrite(12)
        tiff.pages.first.tags["ImageWidth"].overwrite(320)
    assert_array_equal(read_micrograph(tmp_path / "a.tif").pixels, DARK)


@pytest.mark.parametrize("shift", [0, 4])
def test_a_pngs_significant_bits_are_used(tmp_path, shift):
    png, chunk = imagecodecs.png_encode(twelve_bit(DARK // 4) << shift), b"sBIT\x0c"
    stated = struct.pack(">I5sI", 1, chunk, zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(png[:33] + stated + png[33:])
    assert_array_equal(read_micrograph(tmp_path / "a.png").pixels, DARK // 4)


def test_a_set_has_one_range_for_each_kind_and_later_images_reuse_it():
    arrays = [twelve_bit(GREY), twelve_bit(DARK), DARK / 255, DARK, DARK * np.uint16(257)]
    images = training_set(array_manifest(arrays))
    assert_array_equal(pixels_of(images), [GREY, *[DARK] * 4])
    nearly_black = ImageSet.read(array_manifest([FINE]), replace(images.preparation, marks=False))
    assert not nearly_black.image(0).any()
    later = ImageSet.read(array_manifest([twelve_bit(DARK)]), images.preparation)
    assert_array_equal(later.image(0), DARK)


def test_a_dim_image_among_16_bit_ones_keeps_its_contrast():
    bright, dim = twelve_bit(GREY) * 16 + FINE, GREY.astype(np.uint16) + 300
    images = training_set(array_manifest([bright, bright // 4, dim]))
    assert_array_equal(pixels_of(images)[:2], [GREY, GREY // 4])
    assert_array_equal(images.image(2), micrograph_from_array(dim).pixels)
    assert len(np.unique(images.image(2))) >= 40


@pytest.mark.parametrize("trained_on", [GREY, twelve_bit(GREY), GREY * 1.0])
def test_images_of_another_depth_are_read_alone_whatever_comes_with_them(trained_on):
    preparation = training_set(array_manifest([trained_on])).preparation
    arrays = [twelve_bit(GREY) * 16 + FINE, GREY / 255, GREY * np.uint16(257), GREY]
    assert_array_equal(pixels_of(ImageSet.read(array_manifest(arrays), preparation)), [GREY] * 4)


def test_a_warm_cache_decodes_nothing(tmp_path, monkeypatch):
    for name, pixels in (("a", twelve_bit(GREY)), ("b", twelve_bit(DARK)), ("c", GREY)):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    preparation = training_set(listing(tmp_path, "*.tif")).preparation
    for step in ("picture_of", "to_micrograph"):
        monkeypatch.setattr(survey, step, pytest.fail)
    assert training_set(listing(tmp_path, "*.tif")).preparation == preparation
    images = ImageSet.read(listing(tmp_path, "*.tif"), preparation)
    assert_array_equal(pixels_of(images), [GREY, DARK, GREY])


def test_format_1_keeps_its_guess_its_first_page_and_its_makers(tmp_path):
    hot = twelve_bit(GREY)
    hot[0, 0] = 65_535
    metadata = {"PhysicalSizeX": 0.25, "axes": "ZYX"}
    tifffile.imwrite(tmp_path / "a.tif", np.stack([hot, hot // 2]), ome=True, metadata=metadata)
    images = training_set(listing(tmp_path, "*.tif"), reading=ReadOptions(format_1=True))
    assert_array_equal(pixels_of(images), [hot >> 8])
    assert images.manifest["path"].tolist() == ["a.tif"]
    assert images.manifest["pixel_size"].isna().all()


def test_the_tiles_of_a_descriptors_call_share_one_range():
    tiles = [twelve_bit(DARK)[:50], GREY[:40], twelve_bit(GREY)]
    for stack, expected in zip(as_stacks(tiles), [DARK[:50], GREY[:40], GREY], strict=True):
        assert_array_equal(stack[0], expected, strict=True)


def test_real_deep_files(real_data):
    folder = real_data / "lab_files"
    tiles = [read_micrograph(path).pixels.mean() for path in folder.glob("keyence*")]
    assert tiles[0] == pytest.approx(tiles[1], rel=0.03)
    dim = read_micrograph(folder / "imagej_dim_16bit.tif").pixels
    assert np.ptp(np.percentile(dim, [0.5, 99.5])) > 200
