import sqlite3
import struct
import subprocess
import sys
import zlib
from contextlib import closing

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from tests.data.io.reading import micrograph_from_array
from tests.data.scenes import lettered_bar, texture
from texture_lightning.data.io.reader import read_micrograph, to_grey
from texture_lightning.errors import InputError

GREY = texture(0)
COLOUR = np.dstack([GREY, texture(1), texture(2)])
WITH_BAR = np.vstack([GREY, lettered_bar(320)])


def assert_reads_as(path, expected):
    np.testing.assert_array_equal(read_micrograph(path).pixels, expected, strict=True)


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
def test_lossless_formats_are_read_exactly_whatever_their_name(tmp_path, suffix, pixels):
    Image.fromarray(pixels).save(tmp_path / f"a.{suffix}")
    assert_reads_as((tmp_path / f"a.{suffix}").rename(tmp_path / "Gefüge.jpg"), pixels)


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (GREY, {"compression": "lzw"}, GREY),
        (GREY, {"bigtiff": True, "tile": (64, 64), "byteorder": ">"}, GREY),
        (np.stack([GREY, 255 - GREY]), {"photometric": "minisblack"}, GREY),
        (255 - GREY, {"photometric": "miniswhite"}, GREY),
        (COLOUR.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}, COLOUR),
        (np.dstack([255 - COLOUR, 0 * GREY]), {"photometric": "separated"}, COLOUR),
        (GREY > 128, {"photometric": "minisblack"}, (GREY > 128) * np.uint8(255)),
    ],
    ids=["lzw", "bigtiff", "pages", "inverted", "planar", "cmyk", "1-bit"],
)
def test_tiff_layouts(tmp_path, stored, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    assert_reads_as(tmp_path / "a.tif", expected)


def test_a_tiffs_preview_page_is_passed_over(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(GREY[::8, ::8], subfiletype=1)
        writer.write(GREY)
    assert_reads_as(tmp_path / "a.tif", GREY)


def test_jpeg_is_read_alone_and_inside_tiff(tmp_path):
    tinted = np.dstack([GREY, GREY // 2, GREY // 4])
    Image.fromarray(tinted).save(tmp_path / "a.jpg", quality=95)
    tifffile.imwrite(tmp_path / "a.tif", tinted, compression="jpeg")
    for path in tmp_path.iterdir():
        assert np.abs(read_micrograph(path).pixels - tinted.astype(int)).mean() < 4


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("factor", [1, 4, 16, 4095 / 255, 64, 256, 257])
def test_deeper_copies_equal_the_8_bit_image(tmp_path, pixels, factor):
    deep = (pixels * float(factor)).round().astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", deep)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    for path in tmp_path.iterdir():
        assert_reads_as(path, pixels)


def test_a_dark_16_bit_copy_is_not_taken_for_12_bit():
    dark = GREY // 20
    np.testing.assert_array_equal(micrograph_from_array(dark * np.uint16(257)).pixels, dark)


@pytest.mark.parametrize(
    "array", [GREY / 255, GREY / np.float32(255), GREY.astype(float), GREY.astype(int)]
)
def test_other_types_equal_the_8_bit_image(array):
    np.testing.assert_array_equal(micrograph_from_array(array).pixels, GREY, strict=True)


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (1, -300), (1e6, 0), (1, 30_000)])
def test_samples_in_no_known_range_are_stretched(gain, offset):
    ramp = np.arange(256).reshape(16, 16)
    pixels = micrograph_from_array(ramp * gain + offset).pixels
    assert np.ptp(pixels) > 200 and np.corrcoef(pixels.ravel(), ramp.ravel())[0, 1] > 0.999


def test_samples_that_are_not_finite_leave_the_rest_alone():
    array = np.array([[np.nan, -np.inf, np.inf, 0.2, 0.8]])
    assert micrograph_from_array(array).pixels.tolist() == [[0, 0, 255, 51, 204]]


def test_white_lettering_does_not_darken_12_bit_data():
    image = np.vstack([GREY * np.uint16(16), lettered_bar(320) * np.uint16(257)])
    np.testing.assert_array_equal(micrograph_from_array(image).pixels, GREY)


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_palette_is_applied(tmp_path, suffix, channels):
    palette = np.random.default_rng(0).integers(0, 256, (256, channels), np.uint8)
    image = Image.fromarray(GREY)
    image.putpalette(palette.repeat(3 // channels, axis=1).tobytes())
    image.save(tmp_path / f"a.{suffix}")
    assert_reads_as(tmp_path / f"a.{suffix}", palette[GREY].squeeze())


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_alpha_is_dropped(tmp_path, suffix, pixels):
    Image.fromarray(np.dstack([pixels, texture(3)])).save(tmp_path / f"a.{suffix}")
    assert_reads_as(tmp_path / f"a.{suffix}", pixels)


def test_grey_under_a_coloured_bar_is_grey():
    image = np.dstack([WITH_BAR] * 3)
    image[240:, :, 2] = 0
    np.testing.assert_array_equal(micrograph_from_array(image).pixels, GREY, strict=True)


def test_to_grey_gives_luma():
    assert to_grey(255 * np.eye(3, dtype=np.uint8)[None]).tolist() == [[76, 150, 29]]
    assert to_grey(GREY) is GREY


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_image_is_turned_upright_before_the_bar_is_cut(tmp_path, suffix, orientation):
    image = Image.fromarray(WITH_BAR)
    image.getexif()[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = ImageOps.exif_transpose(image)  # the inverse of the orientation
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored.save(tmp_path / f"a.{suffix}", exif=exif)
    assert_reads_as(tmp_path / f"a.{suffix}", GREY)


@pytest.mark.parametrize(("data_bar", "rows"), [("auto", 36), ("none", 0), (0, 0), (50, 50)])
def test_the_user_can_override_the_bar(data_bar, rows):
    micrograph = micrograph_from_array(WITH_BAR, data_bar, pixel_size=0.5)
    assert (micrograph.bar_rows, micrograph.pixel_size) == (rows, 0.5)
    np.testing.assert_array_equal(micrograph.pixels, WITH_BAR[: 276 - rows])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((GREY, 240), "from 0 to 239"),
        ((GREY, -1), "from 0 to 239"),
        ((GREY, "top"), "auto, none"),
        ((GREY[0],), "shape"),
        ((GREY[:0],), "shape"),
        ((COLOUR.T,), "shape"),
        ((GREY * 1j,), "complex"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        micrograph_from_array(*arguments)


@pytest.fixture
def damaged_files(tmp_path):
    files = {"text.png": b"not an image"}
    for name, options in {
        "a.png": {},
        "a.jpg": {},
        "a.bmp": {},
        "a.tif": {},
        "lzw.tif": {"compression": "tiff_lzw"},
    }.items():
        Image.fromarray(GREY).save(tmp_path / name, **options)
        whole = (tmp_path / name).read_bytes()
        (tmp_path / name).unlink()
        files |= {f"{size}_{name}": whole[:size] for size in (0, 6, 40, len(whole) // 2)}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    return [tmp_path / name for name in (*files, "absent.tif", ".")]


def test_an_unreadable_file_is_named_with_a_remedy(damaged_files):
    for path in damaged_files:
        with pytest.raises(InputError, match=r"Copy it again|Check the path") as caught:
            read_micrograph(path)
        assert str(path) in str(caught.value)


def test_importing_changes_no_setting_and_silenced_decoders_print_nothing(damaged_files):
    script = (
        "import contextlib, logging, sys, warnings, pandas, scipy.sparse.csgraph, PIL.Image\n"
        "def settings():\n"
        "    levels = [logging.getLogger(name).level for name in ('tifffile', 'imagecodecs')]\n"
        "    return PIL.Image.MAX_IMAGE_PIXELS, list(warnings.filters), levels\n"
        "before = settings()\n"
        "from texture_lightning.data.io import quiet, reader, survey\n"
        "assert settings() == before\n"
        "quiet.silence_decoders()\n"
        "for path in sys.argv[1:]:\n"
        "    with contextlib.suppress(reader.InputError):\n"
        "        reader.read_micrograph(path)\n"
        "sys.exit('torch' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script, *damaged_files], capture_output=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, b"", b"")


def png_claiming(side):
    content = bytearray(imagecodecs.png_encode(GREY))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return content


@pytest.mark.parametrize("side", [32_000, 100_000])
def test_more_than_a_gigapixel_is_refused_from_the_header(tmp_path, side):
    (tmp_path / "a.png").write_bytes(png_claiming(side))
    tifffile.imwrite(tmp_path / "a.tif", GREY, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[name].overwrite(side)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="larger than 1,000,000,000 pixels"):
            read_micrograph(path)


@pytest.mark.filterwarnings("error")
def test_pillows_own_limit_does_not_fire_below_a_gigapixel(tmp_path):
    (tmp_path / "a.png").write_bytes(png_claiming(14_000))
    with pytest.raises(InputError, match="Copy it again"):  # it got as far as the missing rows
        read_micrograph(tmp_path / "a.png")


def test_every_uhcsdb_image_loses_its_bar_and_states_the_right_scale(real_data):
    address = f"file:{real_data}/uhcsdb/microstructures.sqlite?mode=ro"
    query = "select path, micron_bar / micron_bar_px, micron_bar_units from micrograph"
    with closing(sqlite3.connect(address, uri=True)) as database:
        rows = database.execute(query).fetchall()
    assert rows
    for name, size, unit in rows:
        micrograph = read_micrograph(real_data / "uhcsdb" / "micrographs" / name)
        assert micrograph.pixels.shape == (484, 645), name
        if name.endswith(".tif"):
            expected = size / 1000 if unit == "nm" else size
            assert micrograph.pixel_size == pytest.approx(expected, rel=0.03), name


@pytest.mark.parametrize("name", ["ti6al4v", "kth_tips"])
def test_real_images_without_a_bar_lose_no_row(real_data, name):
    assert {read_micrograph(path).bar_rows for path in (real_data / name).glob("*/*")} == {0}


@pytest.mark.parametrize("options", [{}, {"rowsperstrip": 16}, {"tile": (64, 64)}], ids=str)
@pytest.mark.parametrize("compression", [None, "zlib", "lzw"])
@pytest.mark.parametrize("tag", ["ImageWidth", "ImageLength"])
def test_a_tiff_that_overstates_its_size_is_refused(tmp_path, options, compression, tag):
    tifffile.imwrite(tmp_path / "a.tif", GREY, compression=compression, metadata=None, **options)
    with (tmp_path / "a.tif").open("ab") as file:
        file.write(bytes(10 * GREY.size))
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages.first.tags[tag].overwrite(1000)
    with pytest.raises(InputError, match="Copy it again"):
        read_micrograph(tmp_path / "a.tif")


def test_a_whole_tiff_may_end_its_rows_in_any_level(tmp_path):
    pixels = GREY.copy()
    pixels[:, -1] = np.arange(len(pixels))
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression="lzw", rowsperstrip=2)
    assert_reads_as(tmp_path / "a.tif", pixels)


def test_webp_is_read(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "a.webp", lossless=True)
    assert_reads_as(tmp_path / "a.webp", COLOUR)
