import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.data.scenes import lettered_bar, texture
from texture_lightning.data.io.reader import read_micrograph

GREY = texture(0)
WITH_BAR = np.vstack([GREY, lettered_bar(320)])
HITACHI = "[SemImageFile]\r\nDataSize={}\r\nPixelSize=250\r\n"
JEOL = "$CM_FULL_SIZE {}\r\n$$SM_MICRON_BAR 40\r\n$$SM_MICRON_MARKER {}\r\n"
TESCAN = "[MAIN]\nImageStripSize={}\nPixelSizeX=250.00e-9\n"


def vendor_tag(code, text):
    encoded = text.encode("latin-1")
    return {"extratags": [(code, "B", len(encoded), encoded, True)]}


def fei(rows, pixel_width="2.5e-007", columns=320):
    scan = f"[Scan]\r\nPixelWidth={pixel_width}\r\n"
    return vendor_tag(34682, f"{scan}[Image]\r\nResolutionX={columns}\r\nResolutionY={rows}\r\n")


def zeiss(more):
    return vendor_tag(34118, f"AP_WIDTH\r\nWidth = 80 µm\r\n{more}\r\n")


def ome(size, unit):
    return {"ome": True, "metadata": {"PhysicalSizeX": size, "PhysicalSizeXUnit": unit}}


def imagej(unit, pixels_per_unit):
    return {"imagej": True, "resolution": (pixels_per_unit,) * 2, "metadata": {"unit": unit}}


@pytest.mark.parametrize(
    ("options", "pixel_size"),
    [
        (fei(240), 0.25),
        (fei(240, ""), None),
        (fei(240, "0"), None),
        (
            vendor_tag(34118, "AP_PIXEL_SIZE\r\nPixel Size = 78 nm\r\nAP_WIDTH\r\nWidth = 80 µm"),
            0.25,
        ),
        (imagej("micron", 4), 0.25),
        (imagej("\\u00B5m", 4), 0.25),
        (imagej("nm", 0.004), 0.25),
        (imagej("inch", 300), None),
        (imagej("cm", 40_000), 0.25),
        (imagej("cm", 300 / 2.54), None),
        (imagej("\\u00C5", 0.0004), 0.25),
        (ome(250, "nm"), 0.25),
        (fei(480, columns=640), None),
        (zeiss("DP_IMAGE_STORE\r\nStore resolution = 320 * 240"), 0.25),
        (zeiss("DP_IMAGE_STORE\r\nStore resolution = 1024 * 768"), None),
        (zeiss("AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 250 nm"), 0.25),
        (zeiss("AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 78.1 nm"), None),
        (zeiss("AP_HEIGHT\r\nHeight = 60 µm"), None),
        (vendor_tag(40092, "\0".join("PixelSize=250\r\nDataSize=320x240")), 0.25),
        (vendor_tag(34683, '<FeiImage><pixelWidth unit="nm">250</pixelWidth></FeiImage>'), 0.25),
        (vendor_tag(51023, "<Fibics><Scan><Ux>0.15</Ux><Uy>0.2</Uy></Scan></Fibics>"), 0.25),
        (vendor_tag(51023, "<Fibics><Scan"), None),
        ({"resolution": (96, 96), "resolutionunit": "inch"}, None),
    ],
)
def test_pixel_size_comes_from_instrument_fields_only(tmp_path, options, pixel_size):
    tifffile.imwrite(tmp_path / "a.tif", GREY, **options)
    assert read_micrograph(tmp_path / "a.tif").pixel_size == pytest.approx(pixel_size)


@pytest.mark.parametrize(("scan_rows", "bar_rows"), [(230, 46), (276, 0), (500, 36)])
def test_a_stated_bar_height_wins_if_it_fits_the_image(tmp_path, scan_rows, bar_rows):
    tifffile.imwrite(tmp_path / "a.tif", WITH_BAR, **fei(scan_rows))
    assert read_micrograph(tmp_path / "a.tif").bar_rows == bar_rows


@pytest.mark.parametrize("suffix", ["tif", "jpg"])
@pytest.mark.parametrize(
    ("name", "text", "encoding", "pixel_size", "rows"),
    [
        ("a.txt", HITACHI.format("320x260"), "utf-16", 0.25, 260),
        ("a.TXT", HITACHI.format("320x240"), "ascii", 0.25, 240),
        ("a.txt", HITACHI.format("640x520"), "utf-16", None, 260),
        ("a.txt", JEOL.format("320 240", "10um"), "ascii", 0.25, 240),
        ("a.txt", JEOL.format("320 240", "10µm"), "utf-8", 0.25, 240),
        ("a.txt", JEOL.format("320 240", "100nm"), "ascii", 0.0025, 240),
        ("a.txt", JEOL.format("320 240", "1mm"), "ascii", 25, 240),
        ("a-{}.hdr", TESCAN.format(20), "ascii", 0.25, 240),
        ("a.hdr", TESCAN.format(120), "ascii", 0.25, 260),
        ("a.txt", "My notes\nPixelSize=3", "ascii", None, 260),
    ],
)
def test_side_cars(tmp_path, suffix, name, text, encoding, pixel_size, rows):
    blank = np.zeros((20, 320), np.uint8)  # only a stated height cuts a band without lettering
    Image.fromarray(np.vstack([GREY, blank])).save(tmp_path / f"a.{suffix}", quality=100)
    (tmp_path / name.format(suffix)).write_text(text, encoding)
    micrograph = read_micrograph(tmp_path / f"a.{suffix}")
    assert (micrograph.pixel_size, len(micrograph.pixels)) == (pytest.approx(pixel_size), rows)


@pytest.mark.parametrize(
    ("name", "rows", "pixel_size"),
    [
        ("instruments/zeiss_palette_bar.tif", 690, 0.01116),
        ("instruments/zeiss_512_bar.tif", 350, 0.01165),
        ("instruments/fei_no_bar.tif", 1024, 0.385417),
        ("instruments/fei_16bit_bar.tif", 442, 3.3724),
        ("instruments/imagej_float_stack.tif", 68, 0.16867),
        ("instruments/axiovision_rgb.tif", 10, None),
        ("lab_files/tescan_mira3.tif", 768, 2.5012),
        ("lab_files/phenom_ome.tiff", 2048, 1.049118),
        ("lab_files/imagej_dim_16bit.tif", 1024, 0.077381),
        ("lab_files/zeiss_atlas.tif", 1023, 0.0447154),
        ("lab_files/gatan_dm_export.tif", 68, 0.16867),
        ("lab_files/tvips_corner_box.tif", 1024, 0.0014208),
        ("lab_files/keyence_16bit_tile1.tif", 360, 7.5488),
        ("lab_files/leica.lif", 64, 0.10481),
        ("lab_files/sem.webp", 2048, None),
    ],
)
def test_real_instrument_files(real_data, name, rows, pixel_size):
    micrograph = read_micrograph(real_data / name)
    assert len(micrograph.pixels) == rows
    assert micrograph.pixel_size == (pixel_size and pytest.approx(pixel_size, rel=1e-3))
